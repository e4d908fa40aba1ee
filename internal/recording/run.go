package recording

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// process is what runID needs to know of one. It is zero if there is no such process.
type process struct {
	name    string
	parent  int
	started string
}

// runID is the same for all the mcpx processes of one run of a script.
//
// Unless MCPX_RUN names the run, it is the process group of whoever started
// mcpx. A terminal's shell gives each script or make a new group, which its
// subshells, pipelines and recipes inherit, and commands typed at the prompt
// share the shell's own.
func runID() string {
	if name := os.Getenv("MCPX_RUN"); name != "" {
		return "named " + name
	}
	caller := os.Getppid()
	// "timeout 5 mcpx" makes a group for that one command.
	if p := describe(caller); p.name == "timeout" || p.name == "gtimeout" {
		caller = p.parent
	}
	group, _ := unix.Getpgid(caller)
	// Ids are reused. The session's leader dates this one; the group's own may exit in mid-run.
	session, _ := unix.Getsid(caller)
	return fmt.Sprint(group, " ", session, " ", describe(session).started)
}

package testscripts

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"mcpx/internal/api"
)

var (
	soakCalls    = flag.Int("soak.calls", 5000, "how many calls TestSoak makes")
	soakRestarts = flag.Int("soak.restarts", 40, "how often TestSoak restarts its server")
)

// footprint is what a daemon holds on to.
type footprint struct {
	PID         int
	Goroutines  int
	Descriptors int
	HeapBytes   uint64
}

// TestSoak checks that after many calls and restarts the daemon holds no more
// than it did after the first thousand calls.
func TestSoak(t *testing.T) {
	s := newSandbox(t)
	url, _, err := s.startFake(0)
	check(t, err)
	s.write(s.Config, fmt.Sprintf("mcp_servers:\n  local: {command: fakemcp}\n  remote: {url: %q}\n", url))

	s.soak(1000, 2)
	before := s.footprint()
	s.soak(*soakCalls, *soakRestarts)

	// Connections take a moment to close, and the runtime's own caches vary.
	const spare, spareHeap = 3, 512 << 10
	var after footprint
	if !eventually(func() bool {
		after = s.footprint()
		return after.Goroutines <= before.Goroutines+spare &&
			after.Descriptors <= before.Descriptors+spare &&
			after.HeapBytes <= before.HeapBytes+spareHeap
	}) || after.PID != before.PID {
		t.Error("the daemon grew, or was replaced")
	}
	t.Logf("after 1000 calls: %+v", before)
	t.Logf("after %d more, and %d restarts: %+v", *soakCalls, *soakRestarts, after)
}

// soak spreads calls over lives of the local server, which end in turn by a crash
// and by stop. Most go in batches; a tenth go to the remote server, and one in
// fifty has a process and a connection of its own.
func (s *sandbox) soak(calls, restarts int) {
	each := calls / restarts
	single, remote := each/50, each/10
	for life := range restarts {
		if life%2 == 0 {
			if out := s.run("call", "local", "effect", "--arg", "then=crash"); out.Code != 7 {
				s.t.Fatalf("a crash gave exit %d\n%s", out.Code, out.Stderr)
			}
		} else {
			s.ok("stop", "local", "remote")
		}
		for range single {
			s.ok("call", "local", "progress")
		}
		s.echoBatch("remote", remote)
		s.echoBatch("local", each-single-remote)
	}
	// How many idle HTTP connections a live session keeps is a matter of timing.
	s.ok("stop", "remote")
}

func (s *sandbox) echoBatch(server string, calls int) {
	var lines strings.Builder
	for i := range calls {
		fmt.Fprintf(&lines, "{\"n\":%d}\n", i)
	}
	cmd := s.command("mcpx", "call", server, "echo", "--each")
	cmd.Stdin = strings.NewReader(lines.String())
	if out := capture(cmd); out.Code != 0 || out.Stdout != lines.String() {
		s.t.Fatalf("a batch of %d on %s gave exit %d and %d lines\n%s", calls, server, out.Code, strings.Count(out.Stdout, "\n"), out.Stderr)
	}
}

func (s *sandbox) footprint() footprint {
	var status api.Status
	check(s.t, json.Unmarshal([]byte(s.ok("status")), &status))
	daemon := status.Daemon
	if !daemon.Running || daemon.Goroutines == 0 || daemon.HeapBytes == 0 {
		s.t.Fatalf("status does not describe a running daemon: %+v", daemon)
	}
	open, err := descriptors(*daemon.PID)
	check(s.t, err)
	return footprint{*daemon.PID, daemon.Goroutines, open, daemon.HeapBytes}
}

package child

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"sync"
)

// Start times count from boot, so they carry the boot's id.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)) + "/"
})

func sameBoot(started string) bool { return strings.HasPrefix(started, bootID()) }

func inspect(pid int) (state, bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	// The fields of proc_pid_stat(5) that follow the command, which may itself hold ") ".
	const stateField, groupField, threadsField, startField = 0, 2, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= startField {
		return state{}, false
	}
	group, _ := strconv.Atoi(fields[groupField])
	zombie := fields[stateField] == "Z" && fields[threadsField] == "1"
	return state{bootID() + fields[startField], group, zombie}, true
}

func groupRuns(pgid int) bool {
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if s, ok := inspect(pid); ok && s.group == pgid && !s.zombie {
				return true
			}
		}
	}
	return err != nil
}

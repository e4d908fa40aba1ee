package child

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const zombieState = 5 // SZOMB in sys/proc.h

func sameBoot(started string) bool {
	boot, err := unix.SysctlTimeval("kern.boottime")
	at, _ := strconv.ParseInt(started, 10, 64)
	return err == nil && at >= boot.Nano()
}

func inspect(pid int) (state, bool) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || int(info.Proc.P_pid) != pid {
		return state{}, false
	}
	started := strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)
	return state{started, int(info.Eproc.Pgid), info.Proc.P_stat == zombieState}, true
}

func groupRuns(pgid int) bool {
	members, err := unix.SysctlKinfoProcSlice("kern.proc.pgrp", pgid)
	return err != nil || slices.ContainsFunc(members, func(m unix.KinfoProc) bool { return m.Proc.P_stat != zombieState })
}

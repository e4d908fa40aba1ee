package recording

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func describe(pid int) process {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}
	}
	return process{unix.ByteSliceToString(info.Proc.P_comm[:]), int(info.Eproc.Ppid), strconv.FormatInt(info.Proc.P_starttime.Nano(), 10)}
}

package recording

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	hasTerminal = 0x2    // P_CONTROLT
	calledExec  = 0x4000 // P_EXEC
)

func describe(pid int) process {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid == 0 {
		return process{}
	}
	p := process{
		id: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid),
		name: unix.ByteSliceToString(info.Proc.P_comm[:]), started: strconv.FormatInt(info.Proc.P_starttime.Nano(), 10),
		subshell: info.Proc.P_flag&calledExec == 0, terminal: info.Proc.P_flag&hasTerminal != 0,
	}
	// This is argc, the executable's path, padding, the arguments and the environment.
	if data, _ := unix.SysctlRaw("kern.procargs2", pid); len(data) > 4 {
		_, rest, _ := bytes.Cut(data[4:], []byte{0})
		words := splitAtNUL(bytes.TrimLeft(rest, "\x00"))
		count := min(int(binary.NativeEndian.Uint32(data)), len(words))
		p.setCommand(words[:count])
		p.environment = words[count:]
	}
	return p
}

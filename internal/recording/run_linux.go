package recording

import (
	"os"
	"strconv"
	"strings"
)

const forkedWithoutExec = 0x40 // PF_FORKNOEXEC

// describe reads proc_pid_stat(5): "pid (name) state parent group session tty …".
func describe(pid int) process {
	read := func(name string) []byte {
		data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + name)
		return data
	}
	_, stat, _ := strings.Cut(string(read("stat")), "(")
	nameEnd := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[nameEnd+1:])
	if nameEnd < 0 || len(fields) < 20 {
		return process{}
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	p := process{
		id: pid, parent: number(1), group: number(2), name: stat[:nameEnd], started: fields[19],
		subshell: number(6)&forkedWithoutExec != 0, terminal: number(4) != 0, environment: splitAtNUL(read("environ")),
	}
	p.setCommand(splitAtNUL(read("cmdline")))
	return p
}

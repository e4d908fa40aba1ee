package recording

import (
	"os"
	"strconv"
	"strings"
)

// describe reads proc_pid_stat(5): "pid (name) state parent …", with the start time as field 22.
func describe(pid int) process {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	_, stat, _ := strings.Cut(string(data), "(")
	nameEnd := strings.LastIndexByte(stat, ')')
	fields := strings.Fields(stat[nameEnd+1:])
	if nameEnd < 0 || len(fields) < 20 {
		return process{}
	}
	parent, _ := strconv.Atoi(fields[1])
	return process{stat[:nameEnd], parent, fields[19]}
}

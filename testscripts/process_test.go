package testscripts

import (
	"errors"
	"os"
	"strings"
	"syscall"
)

// process is a running process.
type process struct {
	PID  int
	Argv string
}

// processes finds those that came from the sandbox, wherever in the process
// tree they have gone: each names one of its directories in its environment or
// on its command line.
func (s *sandbox) processes() []process {
	return findProcesses(func(text string) bool {
		return strings.Contains(text, s.Dir+"/") || strings.Contains(text, s.scratch+"/")
	})
}

func (s *sandbox) signalAll(signal syscall.Signal) {
	for _, p := range s.processes() {
		_ = syscall.Kill(p.PID, signal) // it may have ended since
	}
}

// reservePort keeps a port from all but a server that asks for it by number.
// Until one does, connections to it are refused.
func (s *sandbox) reservePort() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "reserved port")
	s.t.Cleanup(func() { socket.Close() })
	if err := errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{}),
	); err != nil {
		return 0, err
	}
	address, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return address.(*syscall.SockaddrInet4).Port, nil
}

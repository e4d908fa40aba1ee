package commands

import (
	"context"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/term"
)

// Streams are a run's standard streams. One that is an *os.File may be a terminal.
type Streams struct {
	In  io.Reader
	Out io.Writer
	Err io.Writer
}

// stdout remembers its first failure, so that no lost answer ends in exit 0
// and a command need not tell a failed write from its other errors.
type stdout struct {
	w       io.Writer
	failure atomic.Pointer[error]
}

func (s *stdout) Write(p []byte) (int, error) {
	if err := s.err(); err != nil {
		return 0, err
	}
	n, err := s.w.Write(p)
	if err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
	return n, err
}

func (s *stdout) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// terminalWidth is the number of columns of stream, or 0 if it is no terminal.
func terminalWidth(stream any) int {
	f, ok := stream.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(f.Fd()))
	if err == nil && width == 0 {
		return screenWidth
	}
	return max(width, 0)
}

// interactive reports whether somebody is there to be asked on stderr and to answer on stdin.
func (a *app) interactive() bool {
	return terminalWidth(a.stdin) > 0 && terminalWidth(a.stderr.w) > 0
}

// readStdin reads all of stdin, but gives way to Ctrl-C.
func (a *app) readStdin(ctx context.Context) ([]byte, error) {
	return unlessCancelled(ctx, func() ([]byte, error) { return io.ReadAll(a.stdin) })
}

// unlessCancelled waits for something that cannot be interrupted, or abandons it.
func unlessCancelled[T any](ctx context.Context, wait func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = wait()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

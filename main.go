// Command mcpx makes any MCP server a Unix command.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"mcpx/commands"
)

func main() {
	ctx, interrupt := context.WithCancelCause(context.Background())
	go watch(notify(), interrupt)
	exit(commands.Run(ctx, os.Args[1:], commands.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func notify() <-chan os.Signal {
	// Catching SIGPIPE turns a closed stdout into an error, so that servers are
	// still ended. Ignoring it would do too, but they would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// watch cancels the command at the first signal. One that is stuck all the
// same gets as long as it takes to end a stubborn server.
func watch(signals <-chan os.Signal, interrupt context.CancelCauseFunc) {
	const grace = 8 * time.Second
	cause := commands.Interrupt{Signal: (<-signals).(syscall.Signal)}
	interrupt(cause)
	time.Sleep(grace)
	exit(cause.ExitCode())
}

// exit ends the process. After Ctrl-C it does so by the signal itself: a shell
// reports 130 either way, but only then leaves the loop that mcpx runs in.
func exit(code int) {
	if code == 128+int(syscall.SIGINT) && term.IsTerminal(syscall.Stderr) {
		signal.Reset(syscall.SIGINT)
		_ = syscall.Kill(os.Getpid(), syscall.SIGINT)
		time.Sleep(100 * time.Millisecond)
	}
	os.Exit(code)
}

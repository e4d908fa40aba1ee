package commands

import (
	"context"

	"mcpx/daemon"
)

func newDaemon(a *app) *command {
	return &command{
		name:    "daemon",
		summary: "Stop the daemon, or run it in the foreground",
		about: "The daemon keeps connections warm. It starts with the first call and leaves " +
			"when it has had no session or client for a minute, so these commands are rarely needed. " +
			"MCPX_SOCKET moves its socket.",
		examples: []string{"mcpx daemon stop", "mcpx daemon run"},
		subcommands: []*command{
			{
				name:     "stop",
				summary:  "End the daemon and all its sessions",
				examples: []string{"mcpx daemon stop"},
				run:      func(ctx context.Context, _ []string) error { return runDaemonStop(ctx, a) },
			},
			{
				name:     "run",
				summary:  "Run the daemon in the foreground",
				examples: []string{"MCPX_SOCKET=$HOME/.mcpx/socket mcpx daemon run"},
				run:      func(ctx context.Context, _ []string) error { return daemon.Run(ctx, daemon.Socket()) },
			},
		},
	}
}

func runDaemonStop(ctx context.Context, a *app) error {
	client := daemonClient()
	defer client.Close()
	wasRunning, err := client.Shutdown(ctx)
	if err == nil && !wasRunning {
		a.note("the daemon was not running")
	}
	return err
}

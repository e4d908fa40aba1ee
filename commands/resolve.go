package commands

import (
	"os"

	"mcpx/internal/api"
	"mcpx/internal/config"
	"mcpx/internal/recording"
	"mcpx/internal/shellword"
)

func (a *app) loadConfig() *config.Config {
	// A directory that was deleted has no project files, which is what "" gives.
	dir, _ := os.Getwd()
	return config.Load(config.Options{
		File:    a.global.config,
		Dir:     dir,
		Environ: os.Environ(),
		Warn:    func(text string) { a.warn("%s", text) },
	})
}

// resolve turns a SERVER operand into a server, and keeps its secrets off stderr from then on.
func (a *app) resolve(operand string) (*api.Server, error) {
	g := &a.global
	server, err := a.config().Resolve(operand, config.Extra{Headers: g.headers, Env: g.env, Session: g.session})
	switch {
	case err == nil:
		a.stderr.hide(server.Secrets)
	case g.replay != "" && api.AsError(err).Kind != api.Usage:
		// A recording needs no more of a server than its name.
		return &api.Server{Name: config.Label(operand), Session: g.session}, nil
	}
	return server, err
}

// serverNames is operands, or if there are none, every server that is in use.
// Disabled servers are left out, and untrusted ones too, with a warning. A
// broken one stays in, so that resolving it says what is wrong.
func (a *app) serverNames(operands []string) ([]string, error) {
	if len(operands) > 0 {
		return operands, nil
	}
	if a.global.replay != "" {
		return recording.Servers(a.global.replay)
	}
	entries, err := a.config().Entries()
	var names []string
	for _, entry := range entries {
		switch entry.State {
		case "disabled", "shadowed":
		case "untrusted":
			a.warn("skipping %s: %s is not trusted; see 'mcpx trust'", shellword.Quote(entry.Name), entry.Source)
		default:
			names = append(names, entry.Name)
		}
	}
	return names, err
}

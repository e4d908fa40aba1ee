package commands

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"mcpx/format"
	"mcpx/internal/redact"
	"mcpx/internal/term"
)

// stderr is the one way to the user's stderr. Whatever is written to it is
// redacted and has its control characters made visible, a Write at a time.
type stderr struct {
	w   io.Writer
	bar *term.Progress // gives way to what is written

	mu      sync.Mutex
	secrets []string
}

// hide adds to the values that no message may show.
func (s *stderr) hide(secrets []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secrets = append(s.secrets, secrets...)
}

// redactor knows the secrets of every server resolved so far.
func (s *stderr) redactor() *redact.Redactor {
	s.mu.Lock()
	defer s.mu.Unlock()
	return redact.New(slices.Clone(s.secrets)...)
}

func (s *stderr) Write(p []byte) (int, error) {
	s.writeClean(format.Visible(s.redactor().String(string(p))))
	return len(p), nil
}

// writeClean writes text that is already safe to show. There is nowhere to report a failure.
func (s *stderr) writeClean(text string) {
	defer s.bar.Suspend()()
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = io.WriteString(s.w, text)
}

// note tells the user something that is no error, unless -q is set.
func (a *app) note(text string, args ...any) {
	if !a.global.quiet {
		fmt.Fprintf(a.stderr, "mcpx: %s\n", fmt.Sprintf(text, args...))
	}
}

func (a *app) warn(text string, args ...any) {
	a.note("warning: "+text, args...)
}

package commands

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"mcpx/format"
	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// Interrupt is the cause with which a signal cancels a run.
type Interrupt struct{ Signal syscall.Signal }

func (i Interrupt) Error() string { return i.Signal.String() }

// ExitCode is what a shell reports for a process that the signal ended.
func (i Interrupt) ExitCode() int { return 128 + int(i.Signal) }

// reported is the error of a command that has already said what went wrong.
// It sets the exit code and prints nothing.
type reported api.Kind

func (r reported) Error() string { return string(r) }

// exitCode is the one place where a run's outcome becomes a message and a code.
func (a *app) exitCode(ctx context.Context, err error) int {
	if interrupt, ok := errors.AsType[Interrupt](context.Cause(ctx)); ok && err != nil {
		return interrupt.ExitCode()
	}
	if failure := a.stdout.err(); errors.Is(failure, syscall.EPIPE) {
		return Interrupt{syscall.SIGPIPE}.ExitCode()
	} else if failure != nil {
		err = api.Errorf(api.UnknownOutcome, "cannot write the answer: %v", reason(failure)).
			WithHint("the work was done but its output is lost; make room or send stdout elsewhere")
	}
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[reported](err); ok {
		return api.Kind(kind).ExitCode()
	}
	a.report(err)
	return api.AsError(err).Kind.ExitCode()
}

// report prints an error in the form that --errors asks for. Only a command
// that goes on after an error calls it; the others return theirs.
func (a *app) report(err error) {
	e := a.stderr.redactor().Error(api.AsError(err))
	if a.global.errors != errorsJSON {
		a.stderr.writeClean(format.Visible(errorText(e)))
		return
	}
	a.reportJSON(struct {
		Error *api.Error `json:"error"`
	}{e})
}

// reportJSON prints a report that is already redacted, as one line.
func (a *app) reportJSON(report any) {
	text, err := rawjson.Marshal(report)
	if err != nil {
		text = fmt.Appendf(nil, `{"error":{"kind":%q,"message":%s}}`, api.UnknownOutcome, rawjson.Quote(err.Error()))
	}
	a.stderr.writeClean(string(text) + "\n")
}

func errorText(e *api.Error) string {
	var b strings.Builder
	fmt.Fprintf(&b, "mcpx: %s\n", strings.TrimSpace(e.Message))
	if e.Stage != "" && e.Stage != api.StageConfig {
		fmt.Fprintf(&b, "stage: %s\n", e.Stage)
	}
	for text := range strings.Lines(strings.TrimSpace(e.Stderr)) {
		fmt.Fprintf(&b, "stderr: %s\n", strings.TrimRight(text, "\r\n"))
	}
	if e.Hint != "" {
		fmt.Fprintf(&b, "hint: %s\n", e.Hint)
	}
	return b.String()
}

// reason is an error without the operation and path that the message around it already names.
func reason(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

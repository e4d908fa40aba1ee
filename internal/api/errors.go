package api

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Kind is what a script needs to know about a failure. Each has an exit code.
type Kind string

// The kinds of error.
const (
	Tool           Kind = "tool"            // the server answered with an error
	Usage          Kind = "usage"           // bad flags or arguments; nothing was sent
	Config         Kind = "config"          // the configuration is wrong
	NotFound       Kind = "not_found"       // no such server, tool, prompt or resource
	Unavailable    Kind = "unavailable"     // the request was not delivered
	Auth           Kind = "auth"            // credentials are missing or refused
	UnknownOutcome Kind = "unknown_outcome" // the request may have run
	InputRequired  Kind = "input_required"  // nobody answered the server's question
	Blocked        Kind = "blocked"         // policy forbids it
)

// ExitCode is the process's exit code for this kind of failure.
func (k Kind) ExitCode() int {
	switch k {
	case Tool:
		return 1
	case Usage:
		return 2
	case Config:
		return 3
	case NotFound:
		return 4
	case Unavailable:
		return 5
	case Auth:
		return 6
	case InputRequired:
		return 8
	case Blocked:
		return 9
	default:
		return 7
	}
}

// Stage is the step of reaching a server at which an error arose.
type Stage string

// The stages, in order.
const (
	StageConfig        Stage = "config"
	StageExecutable    Stage = "executable"
	StageStart         Stage = "start"
	StageNetwork       Stage = "network"
	StageTLS           Stage = "TLS"
	StageAuthorization Stage = "authorization"
	StageHandshake     Stage = "handshake"
	StageListing       Stage = "listing"
)

// Error says what went wrong and what to do next.
type Error struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
	Server  string `json:"server"`
	Stage   Stage  `json:"stage,omitempty"`
	// Stderr is the end of what a server that failed had written there.
	Stderr string `json:"stderr,omitempty"`
	// Code and Data are those of the server's own JSON-RPC error.
	Code *int64          `json:"code,omitempty"`
	Data json.RawMessage `json:"data,omitempty"`
	// Paused is set if the server's breaker is open, so that trying again at once cannot help.
	Paused bool `json:"paused,omitempty"`
}

// Errorf makes an Error with a formatted message.
func Errorf(kind Kind, format string, a ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, a...)}
}

func (e *Error) Error() string { return e.Message }

// WithHint sets what to do next, and returns e.
func (e *Error) WithHint(format string, a ...any) *Error {
	e.Hint = fmt.Sprintf(format, a...)
	return e
}

// At sets the stage, and returns e.
func (e *Error) At(stage Stage) *Error {
	e.Stage = stage
	return e
}

// AsError finds the Error in err, which may be nil. Any other error is of
// unknown outcome: that is the one kind that never invites a second run.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Kind: UnknownOutcome, Message: err.Error()}
}

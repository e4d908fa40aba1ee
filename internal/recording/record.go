package recording

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"mcpx/internal/api"
	"mcpx/internal/oauth"
	"mcpx/internal/paths"
	"mcpx/internal/policy"
	"mcpx/internal/redact"
)

// Record returns a backend that saves in dir what the servers answer. A run's
// first answer to a request replaces all that earlier runs recorded for it.
func Record(backend api.Backend, dir string) api.Backend {
	return &recorder{backend: backend, dir: dir, cursors: newCursors(dir, recordMode)}
}

type recorder struct {
	backend api.Backend
	dir     string
	cursors cursors
}

func (r *recorder) Do(ctx context.Context, req *api.Request, caller api.Caller) (api.Result, error) {
	if req.Op == api.OpWatch {
		caller.Note("--watch is not recorded")
	}
	if req.Op == api.OpWatch || req.Op == api.OpChanges || req.WarmOnly {
		return r.backend.Do(ctx, req, caller)
	}
	t, err := r.newTake(req)
	if err != nil {
		return api.Result{}, err
	}
	result, err := r.backend.Do(ctx, &t.req, caller)
	if lost := t.save(result, api.AsError(err)); lost != nil {
		return result, lost
	}
	return result, err
}

// Each records replies as they are delivered, which is in input order whatever -j is.
func (r *recorder) Each(ctx context.Context, req *api.Request, caller api.Caller, lines <-chan api.Line, reply func(api.Reply) error) error {
	t, err := r.newTake(req)
	if err != nil {
		return err
	}
	return r.backend.Each(ctx, &t.req, caller, lines, func(line api.Reply) error {
		lost := t.save(line.Result, line.Err)
		if err := reply(line); err != nil {
			return err
		}
		return lost
	})
}

// take is the recording of one request, which in a batch has many answers.
type take struct {
	*recorder
	req api.Request
	// redactor is made after the first answer, since getting that may have fetched a token.
	redactor func() *redact.Redactor
	tool     []byte // the definition that was last saved
}

// newTake finds out before anything is sent whether its answer could be saved.
func (r *recorder) newTake(req *api.Request) (*take, error) {
	path := filepath.Join(r.dir, paths.FileName(req.Server.Name), serverFile)
	old, err := read(path)
	if err != nil {
		return nil, err
	}
	if old == nil {
		err = write(path, &exchange{question: question{Server: req.Server.Name}})
	} else {
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	}
	if err != nil {
		return nil, cannotRecord(r.dir, err)
	}
	if _, err := r.cursors.dir(); err != nil {
		return nil, err
	}
	t := &take{recorder: r, req: *req}
	t.req.Detail = true
	secrets := slices.Concat(req.Server.Secrets, oauth.StoredSecrets(req.Server))
	t.redactor = sync.OnceValue(func() *redact.Redactor {
		return redact.Values(append(secrets, oauth.StoredSecrets(req.Server)...)...)
	})
	return t, nil
}

func cannotRecord(dir string, cause error) error {
	return api.Errorf(api.Config, "cannot record in %s: %v", dir, cause).
		WithHint("give --record, or MCPX_RECORD, a directory that you can write to")
}

// save keeps what the server answered. A failure to reach it is no answer.
func (t *take) save(result api.Result, failure *api.Error) error {
	if failure != nil && !slices.Contains([]api.Kind{api.Tool, api.NotFound, api.InputRequired}, failure.Kind) {
		return nil
	}
	if err := errors.Join(t.saveTool(result.Tool), t.saveAnswer(result, failure)); err != nil {
		return api.Errorf(api.UnknownOutcome, "%s answered, but the answer could not be recorded in %s: %v", t.req.Server.Name, t.dir, err).
			WithHint("the request did run; make room, and record again")
	}
	return nil
}

// saveTool keeps the definition by which a replay types the arguments.
func (t *take) saveTool(definition []byte) error {
	if definition == nil || bytes.Equal(definition, t.tool) {
		return nil
	}
	t.tool = bytes.Clone(definition)
	return t.store(exchange{question: aboutTool(&t.req), Result: definition})
}

func (t *take) saveAnswer(result api.Result, failure *api.Error) error {
	if t.req.Op != api.OpCall {
		result.Arguments = nil
	} else if t.req.DryRun || result.Arguments == nil {
		return nil // nothing was sent
	}
	q, err := questionOf(&t.req, result.Arguments)
	if err != nil {
		return err
	}
	return t.store(exchange{question: q, Result: result.Body, Error: failure, Tool: result.Tool})
}

func (t *take) store(x exchange) error {
	hide := t.redactor()
	if definition := x.definition(); !bytes.Equal(definition, hide.JSON(definition)) {
		x.Digest = policy.Digest(definition)
	}
	x.Name, x.Arguments = hide.String(x.Name), hide.JSON(x.Arguments)
	x.Result, x.Error, x.Tool = hide.JSON(x.Result), hide.Error(x.Error), hide.JSON(x.Tool)
	stem := x.stem()
	if !x.sequenced() {
		return write(answerFile(t.dir, stem, 1), &x)
	}
	return t.cursors.advance(stem, func(last int) (int, error) {
		// If the recording was deleted since this run's last answer, it starts again too.
		if last == 0 || !exists(answerFile(t.dir, stem, last)) {
			last = 0
			for n := 2; os.Remove(answerFile(t.dir, stem, n)) == nil; n++ {
				continue
			}
		}
		return last + 1, write(answerFile(t.dir, stem, last+1), &x)
	})
}

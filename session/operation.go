package session

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// operation is one request being served.
type operation struct {
	id      int64 // also its progress token
	client  *client
	session *session
	req     *api.Request
	parent  context.Context // the caller's
	ctx     context.Context // also ends at the deadline
	cancel  context.CancelCauseFunc
	clock   clock

	// answered is set once the server has acknowledged the call in any way.
	// From then on no failure can claim that the call was not delivered.
	answered   bool
	asking     atomic.Int32 // questions that the caller is looking at
	unanswered atomic.Pointer[api.Error]
	doubt      atomic.Pointer[doubt]

	mu     sync.Mutex
	caller api.Caller // zero once the request has returned
}

func newOperation(ctx context.Context, c *client, s *session, req *api.Request, caller api.Caller) *operation {
	op := &operation{id: c.pool.lastID.Add(1), client: c, session: s, req: req, parent: ctx, caller: caller}
	op.ctx, op.cancel = context.WithCancelCause(ctx)
	op.clock.start(req, op.cancel)
	return op
}

// run serves the request, and returns an error that is fit to leave the pool.
func (op *operation) run() (result api.Result, err error) {
	defer func() {
		if r := recover(); r != nil {
			op.session.log.Eventf("panic: %v\n%s", r, debug.Stack())
			err = api.Errorf(api.UnknownOutcome, "internal error: %v", r).WithHint("this is a bug in mcpx; the server's log has the stack")
		}
		err = op.finish(err)
	}()
	switch op.req.Op {
	case api.OpCall:
		return op.call()
	case api.OpWatch:
		return result, op.watch()
	}
	err = op.onLink(func(l *link) (err error) {
		result.Body, err = op.query(l)
		return err
	})
	return result, err
}

func (op *operation) query(l *link) (json.RawMessage, error) {
	switch op.req.Op {
	case api.OpTool:
		return op.describeTool(l)
	case api.OpTools:
		return op.listTools(l)
	case api.OpResources, api.OpTemplates, api.OpPrompts:
		items, err := op.list(l, op.req.Op)
		return rawjson.Array(items), err
	case api.OpRead:
		return op.read(l)
	case api.OpPrompt:
		return op.getPrompt(l)
	case api.OpComplete:
		return op.complete(l)
	case api.OpInfo:
		return op.describeServer(l)
	}
	return nil, api.Errorf(api.Usage, "unknown operation %q", op.req.Op).WithHint("run `mcpx daemon stop`, so that this version's daemon starts")
}

// onLink runs do on the session's link, and once more on a new link if that
// one was lost in a way that makes another try safe.
func (op *operation) onLink(do func(*link) error) error {
	for retried := false; ; retried = true {
		l, err := op.session.connect(op)
		if err != nil {
			return err
		}
		op.client.advised.Do(func() { op.advise(l) })
		op.clock.restart()
		err = do(l)
		if err == nil || retried || l.alive() || op.ctx.Err() != nil || !op.mayRepeatAfter(err) {
			return err
		}
	}
}

// mayRepeatAfter is where a call is kept from running twice.
func (op *operation) mayRepeatAfter(err error) bool {
	kind := api.AsError(err).Kind
	return kind == api.Unavailable && !op.answered || kind == api.UnknownOutcome && op.req.Op != api.OpCall
}

func (op *operation) finish(err error) error {
	op.clock.stop()
	op.cancel(nil)
	op.mu.Lock()
	op.caller = api.Caller{}
	op.mu.Unlock()

	failure, gaveUp := api.AsError(err), op.parent.Err()
	if failure != nil {
		if gaveUp != nil && failure.Kind == api.Unavailable {
			failure = api.Errorf(api.Unavailable, "the request to %s was interrupted before it was sent", op.req.Server.Name).
				WithHint("it is safe to try again")
		}
		failure = op.session.redactor().Error(failure)
		failure.Server = op.req.Server.Name
	}
	op.session.noteOutcome(op.req, failure)
	switch {
	case failure == nil:
		return nil
	case gaveUp != nil && failure.Kind == api.UnknownOutcome:
		return gaveUp
	}
	return failure
}

func (op *operation) notify(e api.Event) {
	if e.Text != "" {
		e.Text = op.session.redactor().String(e.Text)
	}
	op.mu.Lock()
	defer op.mu.Unlock()
	op.caller.Send(e)
}

func (op *operation) notef(format string, a ...any) {
	op.notify(api.Event{Type: api.EventNote, Text: fmt.Sprintf(format, a...)})
}

// trace shows a message to a caller who asked for that. op may be nil.
func (op *operation) trace(direction string, message []byte) {
	const shown = 4 << 10
	if op == nil || !op.req.Trace {
		return
	}
	// More than is shown is redacted, so that the cut leaves no half of a secret.
	text := op.session.redactor().String(string(message[:min(len(message), 8*shown)]))
	if len(text) > shown {
		text = fmt.Sprintf("%s… (%d bytes)", text[:shown], len(message))
	}
	op.notify(api.Event{Type: api.EventTrace, Text: direction + " " + text})
}

// interruption is the error of an operation whose context ended while it did
// something other than wait for its own answer.
func (op *operation) interruption(activity string) *api.Error {
	return api.Errorf(api.Unavailable, "the request to %s %v while it %s, and was not sent", op.req.Server.Name, context.Cause(op.ctx), activity)
}

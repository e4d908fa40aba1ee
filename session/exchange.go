package session

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// exchange is one JSON-RPC request and its fate. It travels through the SDK in
// the request's context, to the transport and back.
type exchange struct {
	method  string
	op      *operation  // on whose behalf, if anybody's
	headers http.Header // to add over HTTP
	// acknowledged is for subscriptions/listen, and gets what the server agreed to send.
	acknowledged func(gjson.Result)

	id     int64
	cancel context.CancelFunc
	sent   atomic.Bool // the server may have seen it
	ended  signal      // answered, or past answering
	told   signal      // the server has been sent a cancellation

	result json.RawMessage
	err    error
}

// signal is an event that happens once.
type signal struct {
	once sync.Once
	c    chan struct{}
}

func (s *signal) fire() { s.once.Do(func() { close(s.c) }) }

func (s *signal) fired() bool {
	select {
	case <-s.c:
		return true
	default:
		return false
	}
}

// end records the first outcome.
func (x *exchange) end(result json.RawMessage, err error) {
	x.ended.once.Do(func() {
		x.result, x.err = result, err
		close(x.ended.c)
	})
}

// isHandshake reports whether the SDK itself needs the answer.
func (x *exchange) isHandshake() bool {
	return x.method == "initialize" || x.method == "server/discover"
}

type exchangeKey struct{}

func exchangeIn(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// attach readies x, and returns the context to send it with.
func (x *exchange) attach(ctx context.Context) context.Context {
	x.ended.c, x.told.c = make(chan struct{}), make(chan struct{})
	ctx, x.cancel = context.WithCancel(ctx)
	return context.WithValue(ctx, exchangeKey{}, x)
}

// params has the fields of every request that mcpx sends after the handshake.
type params struct {
	mcp.ParamsBase
	Name           string                         `json:"name,omitempty"`
	URI            string                         `json:"uri,omitempty"`
	Arguments      json.RawMessage                `json:"arguments,omitempty"`
	Cursor         json.RawMessage                `json:"cursor,omitempty"`
	Level          string                         `json:"level,omitempty"`
	Ref            json.RawMessage                `json:"ref,omitempty"`
	Argument       json.RawMessage                `json:"argument,omitempty"`
	Context        json.RawMessage                `json:"context,omitempty"`
	Task           *struct{}                      `json:"task,omitempty"`
	TaskID         string                         `json:"taskId,omitempty"`
	InputResponses map[string]json.RawMessage     `json:"inputResponses,omitempty"`
	RequestState   json.RawMessage                `json:"requestState,omitempty"`
	Notifications  *mcp.NotificationSubscriptions `json:"notifications,omitempty"`
}

// rawMethod is the custom method under which requests enter the SDK, since it
// refuses raw params for a standard one. A middleware puts the real name back.
// This way also passes by the SDK's result cache, whose hits have no bytes.
const rawMethod = "mcpx/raw"

type noResult struct{ mcp.ResultBase }

// request sends one request, and returns the server's own bytes or why there are none.
func (l *link) request(ctx context.Context, x *exchange, p *params) (json.RawMessage, error) {
	ctx = x.attach(ctx)
	defer x.cancel()
	_, err := mcp.CallCustomMethod[*params, *noResult](ctx, l.sdk, rawMethod, p)
	if err == nil && x.method == methodListen {
		// The SDK does not wait for this one.
		select {
		case <-x.ended.c:
		case <-ctx.Done():
		}
	}
	l.forget(ctx, x)
	switch {
	case x.ended.fired():
		return x.result, x.err
	case !l.alive():
		return nil, context.Cause(l.ctx)
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, mcp.ErrConnectionClosed):
		l.lose(&lostError{reason: "the connection was closed"})
	}
	return nil, cmp.Or(errors.Unwrap(err), err) // the SDK's wrapper only repeats the method
}

// expect registers x as the receiver of the answer to id. Transports call it before they send.
func (l *link) expect(x *exchange, id int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.alive() {
		return context.Cause(l.ctx)
	}
	x.id = id
	l.pending[id] = x
	return nil
}

// forget stops waiting for x.
func (l *link) forget(ctx context.Context, x *exchange) {
	givenUp := ctx.Err() != nil && x.sent.Load() && !x.ended.fired() && l.alive()
	l.mu.Lock()
	delete(l.pending, x.id)
	// A request that was left at its question has no other to come.
	if givenUp && x.op != nil && l.active[x.op.id] != nil && x.op.asking.Load() == 0 {
		l.abandon(x.id)
	}
	l.mu.Unlock()
	if givenUp {
		// The SDK cancels in the background. That must come before the next call, and before a close.
		select {
		case <-x.told.c:
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// needsNoCancellation reports whether a cancellation of x would only confuse
// the server: it never saw x, or x is the probe that it is ignoring.
func needsNoCancellation(x *exchange) bool {
	return !x.sent.Load() || x.isHandshake() || x.ended.fired()
}

const methodCancelled = "notifications/cancelled"

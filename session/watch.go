package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcpx/internal/api"
)

const watchReconnects = 5

// watcher reads a resource now and on each update, across restarts of its server.
type watcher struct {
	*operation
	updates *listener
	last    json.RawMessage
	reads   int
}

func (op *operation) watch() error {
	updates, stop := op.session.updates.listen(op.req.Name)
	defer stop()
	w := &watcher{operation: op, updates: updates}
	for failures := 0; ; failures++ {
		before := w.reads
		err := op.onLink(w.follow)
		if w.reads > before {
			failures = 0
		}
		kind := api.AsError(err).Kind
		passing := kind == api.Unavailable || kind == api.UnknownOutcome
		if !passing || w.reads == 0 || failures == watchReconnects || op.session.ctx.Err() != nil {
			return err
		}
		op.clock.pause()
		if !sleep(op.ctx, min(time.Second<<failures, time.Minute)) {
			return w.ended()
		}
	}
}

func (w *watcher) ended() error {
	return api.Errorf(api.UnknownOutcome, "the watch %v", context.Cause(w.ctx)).WithHint("leave out --timeout to watch without end")
}

// follow returns when the subscription on this link is over.
func (w *watcher) follow(l *link) error {
	if !l.can("resources.subscribe") {
		return api.Errorf(api.Usage, "%s does not announce updates to its resources", w.req.Server.Name).
			WithHint("read the resource in a loop, without --watch")
	}
	subscribe := w.subscribe
	if l.modern() {
		subscribe = w.listen
	}
	subscription, cancel := context.WithCancel(l.ctx)
	defer cancel()
	if err := subscribe(subscription, l, cancel); err != nil {
		return err
	}
	for updated := false; ; updated = true {
		w.clock.restart()
		body, err := w.read(l)
		if err != nil {
			return err
		}
		// After a reconnect, only a difference is news.
		if updated || !bytes.Equal(body, w.last) {
			// This waits for a slow reader, so it must not hold the lock that the server's messages need.
			w.caller.Send(api.Event{Type: api.EventResource, Body: body})
		}
		w.last = body
		w.reads++
		w.clock.pause()
		select {
		case <-w.updates.wake:
		case <-w.ctx.Done():
			return w.ended()
		case <-subscription.Done():
			return api.Errorf(api.UnknownOutcome, "the watch lost %s: %v", w.req.Server.Name, context.Cause(subscription)).
				WithHint("run the command again")
		}
	}
}

// subscribe holds the older kind of subscription, which all watchers of a URI share, until ctx ends.
func (w *watcher) subscribe(ctx context.Context, l *link, _ context.CancelFunc) error {
	uri := w.req.Name
	count := func(delta int) int {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.watched[uri] += delta; l.watched[uri] == 0 {
			delete(l.watched, uri)
		}
		return l.watched[uri]
	}
	count(+1)
	context.AfterFunc(ctx, func() {
		if count(-1) == 0 && l.alive() {
			_ = l.ask(time.Second, "resources/unsubscribe", &params{URI: uri})
		}
	})
	_, err := w.request(l, &exchange{method: "resources/subscribe"}, &params{URI: uri})
	return w.explainMissingResource(l, err)
}

// listen holds the modern kind, a request that stays open, and calls ended if the server ends it.
func (w *watcher) listen(ctx context.Context, l *link, ended context.CancelFunc) error {
	outcome := make(chan error, 2)
	x := &exchange{method: methodListen, op: w.operation}
	x.acknowledged = func(agreed gjson.Result) {
		var err error
		if len(agreed.Get("resourceSubscriptions").Array()) == 0 {
			err = &rpcError{message: "it declined to send updates to that resource"}
		}
		select {
		case outcome <- err:
		default:
		}
	}
	go func() {
		defer ended()
		_, err := l.request(ctx, x, &params{Notifications: &mcp.NotificationSubscriptions{ResourceSubscriptions: []string{w.req.Name}}})
		if err == nil {
			err = errors.New("it ended the subscription")
		}
		select {
		case outcome <- err:
		default:
		}
	}()
	select {
	case err := <-outcome:
		if err != nil {
			return w.classify(l, x, err)
		}
		return nil
	case <-w.ctx.Done():
		return w.ended()
	}
}

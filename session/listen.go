package session

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"mcpx/internal/api"
)

const methodListen = "subscriptions/listen"

// listenForChanges opens the stream on which a server speaks unasked, where it
// needs one. The SDK's own would block a connect on a server that holds back
// its headers, end the session after a few idle timeouts of a proxy, and, in
// the modern protocol, break without a word.
func (l *link) listenForChanges() {
	opened := &signal{c: make(chan struct{})}
	wanted := &mcp.NotificationSubscriptions{
		ToolsListChanged:     l.can("tools.listChanged"),
		PromptsListChanged:   l.can("prompts.listChanged"),
		ResourcesListChanged: l.can("resources.listChanged"),
	}
	var stream func() (again bool)
	switch {
	case l.modern() && (wanted.ToolsListChanged || wanted.PromptsListChanged || wanted.ResourcesListChanged):
		stream = func() bool {
			x := &exchange{method: methodListen, acknowledged: func(gjson.Result) { opened.fire() }}
			_, err := l.request(l.ctx, x, &params{Notifications: wanted})
			return !isRefusal(err)
		}
	case !l.modern() && l.info.Transport == api.HTTP:
		stream = func() bool { return !isRefusal(l.getStream(opened.fire)) }
	default:
		return
	}
	go l.keepOpen(stream, opened.fire)
	// The first call may bring a question or a change that arrives on this stream.
	select {
	case <-opened.c:
	case <-time.After(500 * time.Millisecond):
	}
}

// keepOpen reopens a stream for as long as the link lives and the server allows.
func (l *link) keepOpen(stream func() (again bool), tried func()) {
	const shortest, longest = time.Second, time.Minute
	for pause := shortest; ; pause = min(2*pause, longest) {
		started := time.Now()
		again := stream()
		tried()
		if time.Since(started) > longest {
			pause = shortest
		}
		if !again || !sleep(l.ctx, pause) {
			return
		}
		l.tools.invalidate() // a change may have been missed
	}
}

// isRefusal reports whether the server turned a stream down for good.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return isAnswer(err) || ok && !isTransient(status)
}

// getStream reads the GET stream of Streamable HTTP until it ends.
func (l *link) getStream(opened func()) error {
	req, err := http.NewRequestWithContext(l.ctx, http.MethodGet, l.http.origin.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "text/event-stream")
	if id := l.sdk.ID(); id != "" {
		req.Header.Set(headerSession, id)
	}
	resp, err := l.http.client.Do(req)
	if err != nil {
		l.streamFailed(err)
		return err
	}
	defer resp.Body.Close()
	l.streamed.Store(true)
	opened()
	// The transport has given each message to the link already.
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// streamFailed ends a link that is being watched if its stream, which once worked,
// shows the server or the session to be gone: no request of a watch would find that out.
func (l *link) streamFailed(err error) {
	l.mu.Lock()
	onlyWatched := len(l.watched) > 0 && len(l.active) == 0
	l.mu.Unlock()
	status, _ := errors.AsType[*statusError](err)
	switch {
	case !onlyWatched || !l.streamed.Load():
	case status != nil && status.sessionExpired():
		l.lose(errSessionExpired)
	case isNetworkFailure(err):
		l.lose(&lostError{reason: describe(err)})
	}
}

// acknowledge passes on what a modern server has agreed to send.
func (l *link) acknowledge(notification gjson.Result) {
	id := notification.Get("_meta." + gjson.Escape(mcp.MetaKeySubscriptionID)).Int()
	l.mu.Lock()
	x := l.pending[id]
	l.mu.Unlock()
	if x != nil && x.acknowledged != nil {
		x.acknowledged(notification.Get("notifications"))
	}
}

// announce tells those who follow the session that these listings may have changed.
func (s *session) announce(listings ...api.Op) {
	for _, op := range listings {
		s.pool.changes.send(s.key, string(op))
	}
}

// reportChanges follows a session's listings. It neither starts the session nor keeps it from going idle.
func (p *Pool) reportChanges(ctx context.Context, key string, caller api.Caller) error {
	changes, stop := p.changes.listen(key)
	defer stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changes.wake:
			for _, listing := range p.changes.take(changes) {
				caller.Send(api.Event{Type: api.EventChanged, Text: listing})
			}
		}
	}
}

package session

import (
	"context"
	"fmt"
	"sync"
	"time"

	"mcpx/internal/api"
)

// maxExtended is how long progress can keep a call alive.
const maxExtended = time.Hour

type timeoutError time.Duration

func (t timeoutError) Error() string { return fmt.Sprintf("timed out after %v", time.Duration(t)) }

// clock ends an operation when its time is up. A request's own limit runs from
// start and cannot be moved. Otherwise the server's timeout runs from restart,
// and progress winds it back.
type clock struct {
	expire  context.CancelCauseFunc
	timeout time.Duration // zero if there is nothing to wind back

	mu      sync.Mutex
	timer   *time.Timer
	running time.Duration // what the timer stands for
	ceiling time.Time
}

func (c *clock) start(req *api.Request, expire context.CancelCauseFunc) {
	c.expire = expire
	switch {
	case req.Limit == nil:
		c.timeout = req.Server.Timeout
	case *req.Limit > 0:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.set(*req.Limit, *req.Limit)
	}
}

func (c *clock) set(left, standsFor time.Duration) {
	c.running = standsFor
	if c.timer != nil {
		c.timer.Reset(left)
		return
	}
	c.timer = time.AfterFunc(left, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.expire(timeoutError(c.running))
	})
}

// restart gives the server its whole time again.
func (c *clock) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timeout > 0 {
		c.ceiling = time.Now().Add(max(c.timeout, maxExtended))
		c.set(c.timeout, c.timeout)
	}
}

// extend answers a sign of life from the server.
func (c *clock) extend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch left := time.Until(c.ceiling); {
	case c.timeout == 0 || c.ceiling.IsZero():
	case left < c.timeout:
		c.set(left, max(c.timeout, maxExtended))
	default:
		c.set(c.timeout, c.timeout)
	}
}

// pause holds the server's timeout until restart, while it is not the server that is slow.
func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timeout > 0 && c.timer != nil {
		c.timer.Stop()
		c.ceiling = time.Time{}
	}
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timeout = 0
	if c.timer != nil {
		c.timer.Stop()
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

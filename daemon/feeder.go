package daemon

import (
	"golang.org/x/sync/semaphore"

	"mcpx/internal/api"
)

// feeder sends a batch's lines, never more than its window ahead of the replies.
type feeder struct {
	room    *semaphore.Weighted
	most    int64      // that one line takes, so that every job can have one
	weights chan int64 // of the lines without a reply, oldest first
}

// lineUnit makes a long line take more of the window, which bounds its memory too.
const lineUnit = 32 << 10

func newFeeder(batch api.Batch) *feeder {
	size := window(batch)
	return &feeder{
		room:    semaphore.NewWeighted(int64(size)),
		most:    int64(max(size/(max(batch.Jobs, 1)+1), 1)),
		weights: make(chan int64, size),
	}
}

func (f *feeder) run(c *conversation, lines <-chan api.Line) {
	for {
		var line api.Line
		var more bool
		select {
		case line, more = <-lines:
		case <-c.ctx.Done():
			return
		}
		if !more {
			_ = c.out.send(&frame{Type: frameEnd})
			return
		}
		weight := min(int64(1+len(line.Text)/lineUnit), f.most)
		if f.room.Acquire(c.ctx, weight) != nil {
			return
		}
		// With lines still waiting for replies, the daemon is in no hurry for this one.
		busy := len(f.weights) > 0
		f.weights <- weight
		if c.out.write(&frame{Type: frameLine, ID: line.Number, Payload: line.Text}, busy) != nil {
			return
		}
	}
}

func (f *feeder) replied() {
	select {
	case weight := <-f.weights:
		f.room.Release(weight)
	default:
	}
}

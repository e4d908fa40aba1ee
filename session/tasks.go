package session

import (
	"encoding/json"
	"time"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

func requiresTask(definition json.RawMessage) bool {
	return rawjson.Text(rawjson.Get(rawjson.Get(definition, "execution"), "taskSupport")) == "required"
}

// awaitTask turns the handle that a call returned into its result, and cancels the task if the caller gives up.
func (op *operation) awaitTask(l *link, handle outcome) (outcome, error) {
	task := rawjson.View(rawjson.Get(handle.body, "task"))
	id := task.Get("taskId").Str
	if id == "" {
		return handle, nil
	}
	defer func() {
		if op.ctx.Err() != nil {
			_ = l.ask(time.Second, "tasks/cancel", &params{TaskID: id})
		}
	}()
	// The SDK drops notifications of a task's status, and a server need not send any.
	for shown := ""; task.Get("status").Str == "working"; {
		if status := task.Get("statusMessage").Str; status != shown {
			shown = status
			op.clock.extend()
			op.notify(api.Event{Type: api.EventProgress, Text: status})
		}
		interval := time.Duration(task.Get("pollInterval").Int()) * time.Millisecond
		sleep(op.ctx, min(max(interval, 50*time.Millisecond), 5*time.Second))
		state, err := op.request(l, &exchange{method: "tasks/get"}, &params{TaskID: id})
		if err != nil {
			return outcome{}, err
		}
		task = rawjson.View(state)
	}
	// This waits for the end, and brings any questions on the way.
	body, err := op.request(l, &exchange{method: "tasks/result"}, &params{TaskID: id})
	return parseOutcome(body), err
}

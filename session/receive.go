package session

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// message is the envelope of what a server sent. Its parts point into the
// original bytes, and are nil if absent or null.
type message struct {
	id, method, params, result, error json.RawMessage
}

// parseMessage reads the envelope in one pass, and reports whether it is JSON-RPC at all.
func parseMessage(data []byte) (m message, ok bool) {
	for key, value := range rawjson.Members(data) {
		switch first := rawjson.First(value); {
		case string(key) == "jsonrpc":
			ok = true
		case string(key) == "id" && first != 'n':
			m.id = value
		case string(key) == "method" && first == '"':
			m.method = value
		case string(key) == "params":
			m.params = value
		case string(key) == "result":
			m.result = value
		case string(key) == "error" && (first == '{' || first == '"' && len(value) > len(`""`)):
			m.error = value
		}
	}
	return m, ok && (m.method != nil || m.result != nil || m.error != nil)
}

// errTaken is what the SDK gets in place of an answer: it ends the SDK's wait,
// and spares it a decoding that would cost more than the rest of the call.
var errTaken = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "answer taken as raw bytes"}

// receive takes everything that a server sends, and owns data afterwards. via
// is the exchange in whose HTTP response it came, if any. It returns what the
// SDK must see.
func (l *link) receive(data []byte, via *exchange) (forSDK []*jsonrpc.Response) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")))
	if len(data) == 0 {
		return nil
	}
	invalid := rawjson.Check(data)
	if invalid == nil && data[0] == '[' && rawjson.View(data).Get("0.jsonrpc").Exists() {
		for element := range rawjson.Elements(data) {
			forSDK = append(forSDK, l.receive(element, via)...)
		}
		return forSDK
	}
	m, ok := parseMessage(data)
	if ok && m.method == nil {
		if x := l.exchangeFor(m, via); x != nil {
			x.op.trace("<", data)
			return []*jsonrpc.Response{x.settle(m, invalid)}
		}
		if m.id != nil {
			return nil // too late
		}
	}
	if !ok || invalid != nil || m.method == nil {
		l.session.log.Line(string(data[:min(len(data), 1<<20)]))
		return nil
	}
	for _, op := range l.concerned(via) {
		op.trace("<", data)
	}
	if m.id == nil {
		l.notification(rawjson.Text(m.method), rawjson.View(m.params))
	} else {
		go l.serverRequest(m, l.askerOf(via))
	}
	return nil
}

// exchangeFor finds who waits for the answer m.
func (l *link) exchangeFor(m message, via *exchange) *exchange {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m.id != nil {
		id := rawjson.View(m.id).Int()
		delete(l.abandoned, id)
		return l.pending[id]
	}
	// An error without an id may be how an older server turns the probe down.
	if via != nil || len(l.pending) != 1 {
		return via
	}
	for _, x := range l.pending {
		if x.method == "server/discover" {
			return x
		}
	}
	return nil
}

// settle ends x with the answer m, and returns the answer for the SDK.
func (x *exchange) settle(m message, invalid error) *jsonrpc.Response {
	id, _ := jsonrpc.MakeID(float64(x.id))
	response := &jsonrpc.Response{ID: id, Error: errTaken}
	switch {
	case invalid != nil:
		x.end(nil, fmt.Errorf("its answer is %w", invalid))
	case m.error != nil:
		err := parseRPCError(m.error)
		x.end(nil, err)
		response.Error = &jsonrpc.Error{Code: err.code, Message: err.message, Data: err.data}
	default:
		x.end(m.result, nil)
		if x.isHandshake() {
			response.Result, response.Error = m.result, nil
		}
	}
	return response
}

// rpcError is an error that the server itself answered with.
type rpcError struct {
	code    int64
	message string
	data    json.RawMessage
}

func parseRPCError(object json.RawMessage) *rpcError {
	value := rawjson.View(object)
	if !value.IsObject() { // some servers give only a text
		return &rpcError{code: jsonrpc.CodeInternalError, message: value.Str}
	}
	return &rpcError{value.Get("code").Int(), value.Get("message").String(), rawjson.Get(object, "data")}
}

func (e *rpcError) Error() string { return e.message }

func isAnswer(err error) bool {
	_, ok := errors.AsType[*rpcError](err)
	return ok
}

func (l *link) notification(method string, params gjson.Result) {
	s := l.session
	switch method {
	case "notifications/progress":
		l.mu.Lock()
		op := l.active[params.Get("progressToken").Int()]
		l.mu.Unlock()
		if op != nil {
			op.clock.extend()
			op.notify(api.Event{
				Type:     api.EventProgress,
				Text:     params.Get("message").Str,
				Progress: params.Get("progress").Num,
				Total:    params.Get("total").Num,
			})
		}
	case "notifications/message":
		label := params.Get("level").String()
		if logger := params.Get("logger").String(); logger != "" {
			label += " " + logger
		}
		s.log.Line("[" + label + "] " + params.Get("data").String())
	case "notifications/tools/list_changed":
		l.toolsChanged()
	case "notifications/prompts/list_changed":
		s.announce(api.OpPrompts)
	case "notifications/resources/list_changed":
		s.announce(api.OpResources)
	case "notifications/resources/updated":
		s.updates.send(params.Get("uri").Str, method)
	case "notifications/subscriptions/acknowledged":
		l.acknowledge(params)
	}
}

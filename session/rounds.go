package session

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

const maxRounds = 10

// outcome is a result, with the few members of it that mcpx acts on.
type outcome struct {
	body          json.RawMessage
	isError       bool
	needsInput    bool
	inputRequests json.RawMessage
	requestState  json.RawMessage
}

func parseOutcome(body json.RawMessage) outcome {
	o := outcome{body: body}
	for key, value := range rawjson.Members(body) {
		switch string(key) {
		case "isError":
			o.isError = string(value) == "true"
		case "resultType":
			o.needsInput = rawjson.Text(value) == "input_required"
		case "inputRequests":
			o.inputRequests = value
		case "requestState":
			o.requestState = value
		}
	}
	return o
}

// converse sends a request, and for as long as a modern server answers that it
// needs input, sends it again with that input. This is no repeat: the server
// asked for it. The SDK's own loop would take a request for state alone as a success.
func (op *operation) converse(l *link, method string, headers http.Header, p *params) (outcome, error) {
	for round := 1; ; round++ {
		p.Meta = mcp.Meta{"progressToken": op.id}
		if l.modern() {
			p.Meta[mcp.MetaKeyLogLevel] = logLevel //nolint:staticcheck // Deprecated, but the only way to be sent log messages.
		}
		body, err := op.request(l, &exchange{method: method, headers: headers}, p)
		if err != nil {
			return outcome{}, err
		}
		op.answered = op.req.Op == api.OpCall
		result := parseOutcome(body)
		if !result.needsInput || !l.modern() {
			return result, nil
		}
		if unanswered := op.unanswered.Load(); unanswered != nil {
			return outcome{}, unanswered // it will not take no for an answer
		}
		if round == maxRounds {
			return outcome{}, api.Errorf(api.InputRequired, "%s still asks for input after %d rounds", op.req.Server.Name, maxRounds).
				WithHint("check the answers; -v shows what it asks")
		}
		p.RequestState = result.requestState
		if p.InputResponses, err = op.provide(l, result.inputRequests); err != nil {
			return outcome{}, err
		}
		if len(p.InputResponses) == 0 { // the server is shedding load
			sleep(op.ctx, time.Duration(round-1)*100*time.Millisecond)
		}
	}
}

func (op *operation) provide(l *link, requests json.RawMessage) (map[string]json.RawMessage, error) {
	responses := map[string]json.RawMessage{}
	for key, request := range rawjson.Members(requests) {
		method := rawjson.Text(rawjson.Get(request, "method"))
		response, err := l.answer(op, method, rawjson.Get(request, "params"))
		if err != nil {
			return nil, api.Errorf(api.InputRequired, "%s asked for %s, which failed: %v", op.req.Server.Name, method, err).
				WithHint("see `llm`, `sampling` and `roots` in the configuration")
		}
		responses[string(key)] = response
	}
	return responses, nil
}

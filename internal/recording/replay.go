package recording

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"mcpx/internal/api"
	"mcpx/internal/args"
	"mcpx/internal/batch"
	"mcpx/internal/paths"
	"mcpx/internal/policy"
	"mcpx/internal/rawjson"
	"mcpx/internal/shellword"
	"mcpx/internal/suggest"
)

// Replay returns a backend that answers from the recording in dir, and never
// writes there. Of a server it needs only Name, Session and Filter.
func Replay(dir string) api.Backend { return player{dir, newCursors(dir, replayMode)} }

type player struct {
	dir     string
	cursors cursors
}

func (p player) Each(ctx context.Context, req *api.Request, caller api.Caller, lines <-chan api.Line, reply func(api.Reply) error) error {
	// One at a time, so that equal lines get their answers in order.
	inOrder := *req
	inOrder.Batch.Jobs = 1
	return batch.Run(ctx, p, &inOrder, caller, lines, reply)
}

func (p player) Do(ctx context.Context, req *api.Request, _ api.Caller) (api.Result, error) {
	switch {
	case req.WarmOnly:
		return api.Result{}, api.Errorf(api.Unavailable, "no server runs during a replay")
	case req.Op == api.OpChanges:
		<-ctx.Done()
		return api.Result{}, ctx.Err()
	case req.Op == api.OpWatch:
		return api.Result{}, api.Errorf(api.NotFound, "--watch cannot be replayed").WithHint("read the resource without --watch")
	case (req.Op == api.OpCall || req.Op == api.OpTool) && !policy.Visible(req.Server.Filter, req.Name):
		return api.Result{}, policy.Check(req, nil)
	case req.Op == api.OpCall:
		return p.call(req)
	}
	q, err := questionOf(req, nil)
	if err != nil {
		return api.Result{}, err
	}
	result, err := p.answer(q, func(*exchange) error { return nil })
	if req.Op == api.OpTools && err == nil {
		result.Body = visibleTools(req.Server.Filter, result.Body)
	}
	return result, err
}

func (p player) call(req *api.Request) (api.Result, error) {
	allowed := func(x *exchange) error {
		checked := *req
		if req.Pin != nil && x.Digest != "" && x.Digest == req.Pin.Digest {
			checked.Pin = nil
		}
		return policy.Check(&checked, x.definition())
	}
	tool, err := p.answer(aboutTool(req), allowed)
	if err != nil && (api.AsError(err).Kind != api.NotFound || !req.Arguments.NoValidate) {
		return api.Result{}, err
	}
	arguments, err := args.Parse(rawjson.Get(tool.Body, "inputSchema")).Build(req.Arguments)
	if err != nil || req.DryRun {
		return api.Result{Body: arguments, Tool: tool.Body, Arguments: arguments}, err
	}
	q, _ := questionOf(req, arguments) // a call's cannot fail
	result, err := p.answer(q, allowed)
	result.Arguments = arguments
	return result, err
}

// answer gives the run's next answer to q: after the last comes the first
// again. One that is not allowed is not used up.
func (p player) answer(q question, allowed func(*exchange) error) (api.Result, error) {
	stem, err := p.find(q)
	if err != nil {
		return api.Result{}, err
	}
	var x *exchange
	next := func(last int) (n int, err error) {
		if n = last + 1; !exists(answerFile(p.dir, stem, n)) {
			n = 1
		}
		if x, err = read(answerFile(p.dir, stem, n)); err != nil {
			return 0, err
		}
		if x == nil {
			return 0, p.notRecorded(q)
		}
		return n, allowed(x)
	}
	p.cursors.begin()
	if exists(answerFile(p.dir, stem, 2)) {
		err = p.cursors.advance(stem, next)
	} else {
		_, err = next(0)
	}
	if err != nil {
		return api.Result{}, err
	}
	result := api.Result{Body: rawjson.Compact(x.Result), Tool: rawjson.Compact(x.Tool)}
	if x.Error != nil {
		x.Error.Data = rawjson.Compact(x.Error.Data)
		return result, x.Error
	}
	return result, nil
}

// find returns the stem of the answers to q.
func (p player) find(q question) (string, error) {
	if stem := q.stem(); exists(answerFile(p.dir, stem, 1)) {
		return stem, nil
	}
	// A newer format may name its files differently, and then that is the thing to say.
	if _, err := read(filepath.Join(p.dir, paths.FileName(q.Server), serverFile)); err != nil {
		return "", err
	}
	stem, err := findRedacted(p.dir, q)
	if err == nil && stem == "" {
		err = p.notRecorded(q)
	}
	return stem, err
}

func (p player) notRecorded(q question) error {
	if !exists(p.dir) {
		return noRecording(p.dir)
	}
	what := string(q.Op)
	switch q.Op {
	case api.OpCall:
		what = fmt.Sprintf("call of %q with the arguments %.200s", q.Name, q.Arguments)
	case api.OpTool:
		what = fmt.Sprintf("use of the tool %q", q.Name)
	case api.OpRead:
		what = fmt.Sprintf("read of %q", q.Name)
	case api.OpPrompt:
		what = fmt.Sprintf("prompt %q with the arguments %.200s", q.Name, q.Arguments)
	case api.OpTools, api.OpResources, api.OpTemplates, api.OpPrompts:
		what = "listing of " + what
	}
	if q.Session != "" {
		what += fmt.Sprintf(" in the session %q", q.Session)
	}
	err := api.Errorf(api.NotFound, "not recorded: %s has no %s for %s", p.dir, what, q.Server).
		WithHint("run the same command with --record %s in place of --replay", shellword.Quote(p.dir))
	if servers := recordedServers(p.dir); !slices.Contains(servers, q.Server) {
		err.Hint = cmp.Or(suggest.DidYouMean(q.Server, servers), err.Hint)
	}
	err.Server = q.Server
	return err
}

func noRecording(dir string) error {
	return api.Errorf(api.NotFound, "not recorded: there is no directory %s", dir).
		WithHint("make the recording first, with --record %s", shellword.Quote(dir))
}

func visibleTools(filter api.Filter, listing json.RawMessage) json.RawMessage {
	var visible []json.RawMessage
	for tool := range rawjson.Elements(listing) {
		if policy.Visible(filter, rawjson.View(tool).Get("name").Str) {
			visible = append(visible, tool)
		}
	}
	return rawjson.Array(visible)
}

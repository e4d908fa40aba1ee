package format

import (
	"encoding/json"
	"fmt"
	"io"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

// Printer writes results. Each method has written everything by the time it
// returns, or returns why not; a write error is wrapped, so errors.Is finds
// EPIPE. A Printer is not safe for concurrent use.
type Printer struct {
	opts   Options
	out    writer
	media  mediaStore
	blocks []block // reused, so that a batch's small replies allocate nothing
	missed bool    // the path has matched nothing before
}

// New makes a Printer. The options must have passed Validate.
func New(w io.Writer, opts Options) *Printer {
	return &Printer{opts: opts, out: newWriter(w, opts), media: mediaStore{dir: opts.SaveDir}}
}

// Call prints the result of a tool call.
func (p *Printer) Call(body json.RawMessage) error {
	return p.finish(p.result(body, callContent))
}

// Read prints the result of reading a resource.
func (p *Printer) Read(body json.RawMessage) error {
	return p.finish(p.result(body, resourceContents))
}

// Value prints any other JSON. With columns it is a listing: an array of
// objects, of which a terminal gets a table.
func (p *Printer) Value(value json.RawMessage, columns ...Column) error {
	if len(columns) > 0 && p.opts.Pick == "" && (p.opts.Human() || p.opts.Form == Table) {
		p.table(value, columns)
	} else {
		p.value(value)
	}
	return p.finish(nil)
}

// Reply prints the outcome of one line of a batch, as one line; only -r and
// --output bytes print text as it is. The reply's error must be redacted.
func (p *Printer) Reply(reply api.Reply) error {
	switch {
	case p.opts.Form == Full:
		line, err := fullReply(reply)
		if err != nil {
			return err
		}
		p.value(line)
	case reply.Err == nil:
		return p.Call(reply.Result.Body)
	case p.opts.Form != Bytes:
		p.out.line(null())
	}
	return p.finish(nil)
}

func fullReply(reply api.Reply) (json.RawMessage, error) {
	key, outcome := "result", reply.Result.Body
	if reply.Err != nil {
		var err error
		if outcome, err = rawjson.Marshal(reply.Err); err != nil {
			return nil, err
		}
		key = "error"
	}
	arguments := reply.Result.Arguments
	if len(arguments) == 0 {
		arguments = null()
	}
	line := make([]byte, 0, len(arguments)+len(outcome)+64)
	line = fmt.Appendf(line, `{"line":%d,"arguments":%s,%q:`, reply.Line, arguments, key)
	return append(append(line, outcome...), '}'), nil
}

func (p *Printer) finish(err error) error {
	if flushErr := p.out.Flush(); flushErr != nil {
		return fmt.Errorf("cannot write the output: %w", flushErr)
	}
	return err
}

func (p *Printer) result(body json.RawMessage, list string) error {
	if p.opts.Form == Full {
		p.value(body)
		return nil
	}
	r := parseResult(body, list, p.blocks[:0])
	p.blocks = r.blocks
	defer clear(p.blocks) // they would keep a large result alive

	whole := p.opts.Pick == ""
	switch {
	case whole && p.opts.Form == Bytes:
		return p.blockBytes(r)
	case whole && p.opts.Raw && p.opts.Form != JSONL && len(r.blocks) > 0:
		return p.blockLines(r.blocks)
	case r.structured != nil && p.opts.Form != Blocks:
		// The value comes first: media that cannot be saved is no reason to lose it.
		p.value(r.structured)
		return p.saveAside(r.blocks)
	case len(r.blocks) == 0 && p.opts.Form != Blocks:
		p.value(null())
		return nil
	case len(r.blocks) == 1 && p.opts.Form != Blocks, p.opts.Human() && !p.opts.Batch:
		return p.eachValue(r.blocks, p.value)
	}
	return p.blockArray(r.blocks)
}

// value picks from a value, and prints it in the form that was asked for.
func (p *Printer) value(value json.RawMessage) {
	picked := p.opts.Pick != ""
	if picked {
		value = p.pick(value)
	}
	first := rawjson.First(value)
	lines := p.opts.Raw || p.opts.Batch || p.opts.Form == JSONL
	switch {
	case p.opts.Form == Bytes:
		p.out.bare(value)
	case p.opts.Form == Table:
		p.anyTable(value)
	case first == '[' && (picked && p.opts.Raw || p.opts.Form == JSONL && !p.opts.Batch):
		for element := range rawjson.Elements(value) {
			p.line(element)
		}
	case lines || !p.opts.Terminal:
		p.line(value)
	case first == '"' && p.opts.Form == Auto:
		p.out.textLine(rawjson.Unquote(value))
	default:
		p.out.indented(value)
	}
}

func (p *Printer) line(value json.RawMessage) {
	if p.opts.Raw && rawjson.First(value) == '"' {
		p.out.textLine(rawjson.Unquote(value))
	} else {
		p.out.line(value)
	}
}

func (p *Printer) pick(value json.RawMessage) json.RawMessage {
	if found := lookup(value, p.opts.Pick); found != nil {
		return found
	}
	// Once is enough for a batch or a watch.
	if !p.missed {
		p.missed = true
		p.note("--pick %s matches nothing%s", p.opts.Pick, describe(value, p.opts.Pick))
	}
	return null()
}

func (p *Printer) note(format string, a ...any) {
	if p.opts.Note != nil {
		_ = p.out.Flush() // keeps the order on a terminal; an error stays for finish
		p.opts.Note(fmt.Sprintf(format, a...))
	}
}

func null() json.RawMessage { return json.RawMessage("null") }

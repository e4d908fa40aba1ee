package session

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"mcpx/internal/api"
)

// eventFilter reads a stream of server-sent events. It gives each message to
// the link, and passes on to the SDK only what that needs: the link's stand-ins
// for answers, event ids for resuming, and the endpoint of legacy SSE.
type eventFilter struct {
	io.Closer
	link *link
	via  *exchange // whose response this is, if anybody's
	in   *bufio.Reader
	out  bytes.Buffer
}

func newEventFilter(l *link, body io.ReadCloser, via *exchange) *eventFilter {
	return &eventFilter{Closer: body, link: l, via: via, in: bufio.NewReaderSize(body, 16<<10)}
}

func (f *eventFilter) Read(p []byte) (int, error) {
	for f.out.Len() == 0 {
		e, err := readEvent(f.in)
		f.pass(e)
		if err != nil && f.out.Len() == 0 {
			f.ended(err)
			return 0, err
		}
	}
	return f.out.Read(p)
}

func (f *eventFilter) pass(e event) {
	legacy := f.link.info.Transport == api.SSE
	if legacy && e.name == "endpoint" {
		fmt.Fprintf(&f.out, "event: endpoint\ndata: %s\n\n", bytes.ReplaceAll(e.data, []byte("\n"), nil))
		return
	}
	if e.name == "" || e.name == "message" {
		for _, answer := range f.link.receive(e.data, f.via) {
			if data, err := jsonrpc.EncodeMessage(answer); err == nil {
				fmt.Fprintf(&f.out, "data: %s\n\n", data)
			}
		}
	}
	if !legacy && (e.id != "" || e.retry != "") {
		fmt.Fprintf(&f.out, "id: %s\nretry: %s\n\n", e.id, e.retry)
	}
}

func (f *eventFilter) ended(err error) {
	switch tooLarge := errors.Is(err, errTooLarge); {
	case tooLarge && f.via != nil:
		f.via.end(nil, err)
		f.via.cancel() // or the SDK would resume the stream
	case tooLarge:
		f.link.lose(err)
	case f.via != nil && f.via.method == methodListen:
		f.via.end(nil, err)
	}
}

type event struct {
	name, id, retry string
	data            []byte
}

// readEvent returns the next event. One that the stream's end cut short is dropped, unless it is whole but for the blank line.
func readEvent(r *bufio.Reader) (event, error) {
	var e event
	for {
		line, err := readLine(r)
		if err != nil && len(line) > 0 || errors.Is(err, errTooLarge) {
			return event{}, err
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			return e, err
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			e.name = string(value)
		case "id":
			e.id = string(value)
		case "retry":
			e.retry = string(value)
		case "data":
			if e.data != nil {
				value = append(append(e.data, '\n'), value...)
			}
			if e.data = value; len(value) > api.MaxMessageBytes {
				return event{}, errTooLarge
			}
		}
	}
}

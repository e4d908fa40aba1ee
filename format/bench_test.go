package format

import (
	"bytes"
	"encoding/base64"
	"io"
	"runtime"
	"strings"
	"testing"

	"mcpx/internal/api"
	"mcpx/internal/rawjson"
)

type largeResult struct {
	name string
	body []byte
	opts Options
	// copies is how many times its own size printing it may allocate.
	copies int
}

func largeResults(size int) []largeResult {
	const record = `{"id":9007199254740993,"name":"A name of some length","tags":["a","b"],"score":1.10},`
	const line = "A line of prose, with \"quotes\" now and then, that goes on for a while.\n"
	records := "[" + strings.Repeat(record, size/len(record)) + "0]"
	prose := strings.Repeat(line, size/len(line))
	structured := func(value string) []byte { return []byte(`{"content":[],"structuredContent":` + value + `}`) }
	blob := []byte(`{"content":[{"type":"image","data":"` + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte("abc"), size/4)) + `"}]}`)
	return []largeResult{
		{"text", []byte(texts(strings.Repeat("x", size))), Options{}, 0},
		{"prose", []byte(texts(prose)), Options{}, 0},
		{"prose raw", []byte(texts(prose)), Options{Raw: true}, 1},
		{"two blocks", []byte(texts(prose[:size/2], records)), Options{}, 1},
		{"structured", structured(records), Options{}, 0},
		{"structured jsonl", structured(records), Options{Form: JSONL}, 0},
		{"structured pick", structured(`{"content":` + string(rawjson.Quote(prose)) + `}`), Options{Pick: "content", Raw: true}, 1},
		{"JSON in text", []byte(texts(records)), Options{}, 1},
		{"blob", blob, Options{Form: Bytes}, 1},
	}
}

func TestLargeResultsAreCopiedAtMostOnce(t *testing.T) {
	for _, r := range largeResults(1 << 20) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if err := New(io.Discard, r.opts).Call(r.body); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		if got, most := int(after.TotalAlloc-before.TotalAlloc), r.copies*len(r.body)+2*bufferSize; got > most {
			t.Errorf("%s: allocated %d bytes for a result of %d", r.name, got, len(r.body))
		}
	}
}

func BenchmarkLargeResult(b *testing.B) {
	for _, r := range largeResults(20 << 20) {
		b.Run(r.name, func(b *testing.B) {
			b.SetBytes(int64(len(r.body)))
			b.ReportAllocs()
			for b.Loop() {
				if err := New(io.Discard, r.opts).Call(r.body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReply(b *testing.B) {
	for name, body := range map[string]string{
		"text":         texts("Echo: hello"),
		"JSON in text": texts(`{"id": 7, "name": "bug"}`),
		"structured":   `{"content":[{"type":"text","text":"{\"id\":7}"}],"structuredContent":{"id":7}}`,
	} {
		b.Run(name, func(b *testing.B) {
			p, reply := New(io.Discard, Options{Batch: true}), api.Reply{Line: 1, Result: api.Result{Body: []byte(body)}}
			b.ReportAllocs()
			for b.Loop() {
				if err := p.Reply(reply); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

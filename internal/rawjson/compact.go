package rawjson

import (
	"encoding/json"
	"iter"
)

// Runs yields the stretches of valid JSON that lie between its white space.
// Written one after another they are the compact form, with no copy made.
func Runs(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for start := skipSpace(data, 0); start < len(data); {
			end := max(nextSpace(data, start), start+1) // a stray control character must not stall it
			if !yield(data[start:end]) {
				return
			}
			start = skipSpace(data, end)
		}
	}
}

// Compact is valid JSON without the white space between its tokens: data itself, if it has none.
func Compact(data []byte) json.RawMessage {
	var out []byte
	for run := range Runs(data) {
		if len(run) == len(data) {
			return data
		}
		if out == nil {
			out = make([]byte, 0, len(data))
		}
		out = append(out, run...)
	}
	return out
}

package rawjson

import (
	"bytes"
	"errors"

	"github.com/tidwall/gjson"
)

// MaxDepth is how deeply JSON may nest.
const MaxDepth = 1000

// The errors of Check.
var (
	ErrSyntax  = errors.New("not valid JSON")
	ErrTooDeep = errors.New("JSON nested deeper than the limit of 1,000 levels")
)

// Check reports whether data is one JSON value, nested at most MaxDepth deep.
// JSON from outside passes it before anything recursive reads it.
func Check(data []byte) error {
	if tooDeep(data) {
		return ErrTooDeep
	}
	if !gjson.ValidBytes(data) {
		return ErrSyntax
	}
	return nil
}

func tooDeep(data []byte) bool {
	if len(data) <= MaxDepth {
		return false
	}
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			i = closingQuote(data, i)
		case '{', '[':
			if depth++; depth > MaxDepth {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}

// closingQuote finds the end of the string that opens at data[open], or len(data).
func closingQuote(data []byte, open int) int {
	for i := open + 1; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return len(data)
		}
		i += n
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

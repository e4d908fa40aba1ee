package rawjson

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"unicode/utf16"
	"unicode/utf8"
)

// Unquote is the text of a JSON string, or nil for any other value. It makes a
// copy only if there are escapes. Half a surrogate pair becomes U+FFFD.
func Unquote(quoted []byte) []byte { return unquote(quoted, false) }

// Text is Unquote as a string of its own.
func Text(quoted []byte) string { return string(Unquote(quoted)) }

// Embedded returns the object or array that is the whole text of a JSON string, if there is one.
func Embedded(quoted []byte) (json.RawMessage, bool) {
	if !bracketed(quoted) {
		return nil, false
	}
	text := unquote(quoted, true)
	if first := First(text); first != '{' && first != '[' || Check(text) != nil {
		return nil, false
	}
	return bytes.Trim(text, " \t\r\n"), true
}

// bracketed spares most prose the copy that Embedded needs. What it lets through is checked.
func bracketed(quoted []byte) bool {
	for i := 1; i < len(quoted); i++ {
		switch quoted[i] {
		case '{', '[':
			return true
		case '\\':
			if i++; i < len(quoted) && quoted[i] == 'u' {
				return true
			}
		case ' ':
		default:
			return false
		}
	}
	return false
}

func unquote(quoted []byte, embedded bool) []byte {
	if len(quoted) < 2 || quoted[0] != '"' {
		return nil
	}
	src := quoted[1 : len(quoted)-1 : len(quoted)-1]
	if bytes.IndexByte(src, '\\') < 0 {
		return src
	}
	dst := make([]byte, 0, len(src))
	for {
		n := bytes.IndexByte(src, '\\')
		if n < 0 || n == len(src)-1 {
			return append(dst, src...)
		}
		dst, src = append(dst, src[:n]...), src[n:]
		if src[1] == 'u' {
			dst, src = unescapeRune(dst, src, embedded)
		} else {
			dst, src = append(dst, unescapeByte(src[1])), src[2:]
		}
	}
}

func unescapeByte(c byte) byte {
	switch c {
	case 'n':
		return '\n'
	case 't':
		return '\t'
	case 'r':
		return '\r'
	case 'b':
		return '\b'
	case 'f':
		return '\f'
	}
	return c
}

const escapeLen = len(`\u0000`)

// unescapeRune moves the \u escape that src starts with to dst.
func unescapeRune(dst, src []byte, embedded bool) (_, rest []byte) {
	r, ok := codeUnit(src)
	if !ok {
		return append(dst, src[:2]...), src[2:]
	}
	rest = src[escapeLen:]
	if !utf16.IsSurrogate(r) {
		return utf8.AppendRune(dst, r), rest
	}
	low, _ := codeUnit(rest)
	if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
		return utf8.AppendRune(dst, pair), rest[escapeLen:]
	}
	// UTF-8 cannot hold half a pair, but a string of the embedded JSON can, as the same escape.
	if embedded && !escaped(dst, len(dst)) {
		return append(dst, src[:escapeLen]...), rest
	}
	return utf8.AppendRune(dst, utf8.RuneError), rest
}

func codeUnit(src []byte) (rune, bool) {
	if len(src) < escapeLen || src[0] != '\\' || src[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], src[2:escapeLen])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}

// escaped reports whether an odd number of backslashes stands before index i.
func escaped(data []byte, i int) bool {
	odd := false
	for ; i > 0 && data[i-1] == '\\'; i-- {
		odd = !odd
	}
	return odd
}

package tree

import (
	"bytes"
	"strings"

	"github.com/tailscale/hujson"
)

// ParseJSON reads JSON that may have comments and trailing commas, or hold nothing else.
func ParseJSON(text []byte) (*Node, *Error) {
	// The library wants a newline after a last comment.
	text = append(text[:len(text):len(text)], '\n')
	lines := indexLines(text)
	depth, offset := scanJSON(text)
	if depth > MaxDepth {
		return nil, tooDeep(lines.lineAt(offset))
	}
	if offset < 0 {
		return nil, nil
	}
	value, err := hujson.Parse(text)
	if err != nil {
		line, cause := splitLine(strings.TrimPrefix(err.Error(), "hujson: "))
		if strings.HasPrefix(cause, "invalid literal") {
			cause = "a word has no quotes, or a string has a line break, a tab or a bad \\ escape in it"
		}
		last := lines.lineAt(len(bytes.TrimRight(text, " \t\n")))
		return nil, syntaxError(text, min(line, last), "not valid JSON: "+cause)
	}
	return fromJSON(&value, lines), nil
}

// scanJSON measures nesting ahead of the library, which recurses without a
// limit. offset is that of the deepest token, or -1 if there is no token.
func scanJSON(text []byte) (deepest, offset int) {
	offset = -1
	for i, depth := 0, 0; i < len(text) && deepest <= MaxDepth; i++ {
		switch c := text[i]; {
		case c <= ' ':
			continue
		case c == '/' && (text[i+1] == '/' || text[i+1] == '*'):
			end := "\n"
			if text[i+1] == '*' {
				end = "*/"
			}
			n := bytes.Index(text[i+2:], []byte(end))
			if n < 0 {
				return deepest, i
			}
			i += 1 + n + len(end)
			continue
		case c == '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
		if depth > deepest || offset < 0 {
			deepest, offset = depth, i
		}
	}
	return deepest, offset
}

func fromJSON(v *hujson.Value, lines lineIndex) *Node {
	n := &Node{Line: lines.lineAt(v.StartOffset)}
	switch value := v.Value.(type) {
	case *hujson.Object:
		n.Kind = Map
		for i := range value.Members {
			m := &value.Members[i]
			key := fromJSON(&m.Name, lines)
			n.Fields = append(n.Fields, Field{Key: key.Text, Line: key.Line, Value: fromJSON(&m.Value, lines), Offset: m.Name.StartOffset})
		}
	case *hujson.Array:
		n.Kind = List
		for i := range value.Elements {
			n.Items = append(n.Items, fromJSON(&value.Elements[i], lines))
		}
	case hujson.Literal:
		n.Text = value.String()
		if value.Kind() != 'n' {
			n.Kind = Scalar
		}
	}
	return n
}

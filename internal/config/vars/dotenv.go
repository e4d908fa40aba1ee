package vars

import (
	"strings"

	"mcpx/internal/config/tree"
)

// ParseEnvFile reads the NAME=VALUE lines of a .env file into a map, in order and with any repeats.
//
// A $ in a value is just a $. The common library would expand it, and so cut
// a password short; it also quotes the rest of the file in its errors.
func ParseEnvFile(text []byte) (*tree.Node, *tree.Error) {
	variables := &tree.Node{Kind: tree.Map}
	for rest, line := string(text), 1; rest != ""; line++ {
		statement, next, _ := strings.Cut(rest, "\n")
		if trimmed := strings.TrimSpace(statement); trimmed == "" || trimmed[0] == '#' {
			rest = next
			continue
		}
		left, _, found := strings.Cut(statement, "=")
		words := strings.Fields(left)
		if len(words) == 2 && words[0] == "export" {
			words = words[1:]
		}
		if !found || len(words) != 1 || !isName(words[0]) {
			return nil, &tree.Error{Line: line, Cause: "the line is not of the form NAME=VALUE", Hint: "start a comment with #"}
		}
		value, after, ok := cutValue(rest[len(left)+1:])
		if !ok {
			return nil, &tree.Error{
				Line: line, Cause: "the value of " + words[0] + " does not end with its closing quote",
				Hint: "put the whole value in one pair of quotes",
			}
		}
		variables.Fields = append(variables.Fields, tree.Field{Key: words[0], Line: line, Value: tree.Text(value, line)})
		line += strings.Count(strings.TrimSuffix(rest[:len(rest)-len(after)], "\n"), "\n")
		rest = after
	}
	return variables, nil
}

// cutValue reads the value that text starts with, and the remainder of its last line.
func cutValue(text string) (value, rest string, ok bool) {
	quoted := strings.TrimLeft(text, " \t")
	if quoted == "" || quoted[0] != '"' && quoted[0] != '\'' {
		value, rest, _ = strings.Cut(text, "\n")
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, "\t#")
		return strings.TrimSpace(value), rest, true
	}
	value, rest, ok = cutQuoted(quoted[1:], quoted[0])
	tail, rest, _ := strings.Cut(rest, "\n")
	tail = strings.TrimSpace(tail)
	return value, rest, ok && (tail == "" || tail[0] == '#')
}

// cutQuoted reads up to the closing quote. Only double quotes have escapes.
func cutQuoted(text string, quote byte) (value, rest string, ok bool) {
	const escapes, meanings = `"\$nr`, "\"\\$\n\r"
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == quote {
			return out.String(), text[i+1:], true
		}
		if c == '\\' && quote == '"' && i+1 < len(text) {
			if n := strings.IndexByte(escapes, text[i+1]); n >= 0 {
				c = meanings[n]
				i++
			}
		}
		out.WriteByte(c)
	}
	return "", "", false
}

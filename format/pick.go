package format

import (
	"encoding/json"
	"strconv"
	"strings"

	"mcpx/internal/rawjson"
)

// lookup finds a gjson path in value, or returns nil.
func lookup(value json.RawMessage, path string) json.RawMessage {
	if found := lookupPlain(value, path); found != nil {
		return found
	}
	found := rawjson.Bytes(rawjson.View(value).Get(path))
	// Modifiers and literals can give what is no JSON.
	if rawjson.Check(found) != nil {
		return nil
	}
	return found
}

// lookupPlain follows a path of nothing but names and indexes. It finds what
// gjson would, without the two copies that gjson makes of a string with escapes.
func lookupPlain(value json.RawMessage, path string) json.RawMessage {
	c := rawjson.NewCursor(value)
	for step := range strings.SplitSeq(path, ".") {
		if step == "" || strings.ContainsFunc(step, isPathSyntax) || !descend(c, step) {
			return nil
		}
	}
	return c.Value()
}

func isPathSyntax(r rune) bool { return strings.ContainsRune(`\|#@*?![]{}()`, r) }

func descend(c *rawjson.Cursor, step string) bool {
	if c.First() == '{' {
		for key := range c.Members() {
			if string(key) == step {
				return true
			}
		}
		return false
	}
	index, err := strconv.ParseUint(step, 10, 31)
	if err != nil {
		return false
	}
	for i := range c.Elements() {
		if i == int(index) {
			return true
		}
	}
	return false
}

// describe tells the author of a path that matched nothing what there is to pick.
func describe(value json.RawMessage) string {
	const most = 12
	switch rawjson.First(value) {
	case '[':
		return "; the value is an array, so a path starts with an index or #"
	case '"':
		return "; the value is a string"
	}
	var keys []string
	for key := range rawjson.Members(value) {
		if len(keys) == most {
			keys = append(keys, "…")
			break
		}
		keys = append(keys, string(key))
	}
	if len(keys) == 0 {
		return ""
	}
	return "; the value has the keys " + strings.Join(keys, ", ")
}

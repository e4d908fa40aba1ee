package tree

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// ParseTOML reads a TOML document. It uses the library's parser without its
// decoder, which keeps neither lines nor the text of numbers.
func ParseTOML(text []byte) (*Node, *Error) {
	r := tomlReader{lines: indexLines(text), tables: map[tomlKey]*Node{}, headed: map[*Node]bool{}}
	root := &Node{Kind: Map, Line: 1}
	var p unstable.Parser
	p.Reset(text)
	for table := root; r.err == nil && p.NextExpression(); {
		if e := p.Expression(); e.Kind == unstable.KeyValue {
			r.assign(table, e, 0)
		} else {
			table = r.open(root, e)
		}
	}
	if e, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		// The highlight is a slice of text, so the capacities give its place.
		line := r.lines.lineAt(max(0, min(cap(text)-cap(e.Highlight), len(text)-1)))
		if strings.Contains(e.Message, "nested more than") {
			return nil, tooDeep(line)
		}
		return nil, syntaxError(text, line, "not valid TOML: "+e.Message)
	}
	if r.err != nil {
		return nil, r.err
	}
	return root, nil
}

type tomlReader struct {
	lines  lineIndex
	tables map[tomlKey]*Node // what a later dotted key or header can add to
	headed map[*Node]bool    // tables that have had their [header]
	err    *Error
}

type tomlKey struct {
	parent *Node
	name   string
}

// walk follows all but the last part of e's key from table, and returns that part as a field.
func (r *tomlReader) walk(table *Node, e *unstable.Node) (*Node, Field) {
	var f Field
	for key, depth := e.Key(), 1; key.Next(); depth++ {
		line := r.lines.lineAt(int(key.Node().Raw.Offset))
		f = Field{Key: string(key.Node().Data), Line: line, Offset: r.lines.offsetOf(line)}
		if depth > MaxDepth {
			r.err = tooDeep(line)
			break
		}
		if !key.IsLast() {
			table = r.child(table, f, Map)
			if table.Is(List) {
				table = table.Items[len(table.Items)-1]
			}
		}
	}
	return table, f
}

// child finds the table or array of tables that f names, or adds an empty one.
func (r *tomlReader) child(parent *Node, f Field, kind Kind) *Node {
	key := tomlKey{parent, f.Key}
	if r.tables[key] == nil {
		f.Value = &Node{Kind: kind, Line: f.Line}
		parent.Fields, r.tables[key] = append(parent.Fields, f), f.Value
	}
	return r.tables[key]
}

// open starts the table of a [header] or [[header]]. A header that comes twice makes a repeated key.
func (r *tomlReader) open(root *Node, header *unstable.Node) *Node {
	parent, f := r.walk(root, header)
	kind := Map
	if header.Kind == unstable.ArrayTable {
		kind = List
	}
	if known := r.tables[tomlKey{parent, f.Key}]; r.headed[known] || !known.Is(kind) {
		delete(r.tables, tomlKey{parent, f.Key})
	}
	table := r.child(parent, f, kind)
	if kind == List {
		table.Items = append(table.Items, &Node{Kind: Map, Line: f.Line})
		return table.Items[len(table.Items)-1]
	}
	r.headed[table] = true
	return table
}

func (r *tomlReader) assign(table *Node, pair *unstable.Node, depth int) {
	table, f := r.walk(table, pair)
	f.Value = r.value(pair.Value(), f.Line, depth)
	table.Fields = append(table.Fields, f)
}

func (r *tomlReader) value(v *unstable.Node, line, depth int) *Node {
	n := &Node{Line: line}
	switch {
	case depth > MaxDepth:
		r.err = tooDeep(line)
	case v.Kind == unstable.Array:
		n.Kind = List
		for items := v.Children(); items.Next(); {
			n.Items = append(n.Items, r.value(items.Node(), line, depth+1))
		}
	case v.Kind == unstable.InlineTable:
		n.Kind = Map
		for pairs := v.Children(); pairs.Next(); {
			r.assign(n, pairs.Node(), depth+1)
		}
	default:
		n.Kind, n.Text = Scalar, string(v.Data)
	}
	return n
}

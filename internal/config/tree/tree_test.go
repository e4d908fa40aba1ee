package tree

import (
	"fmt"
	"strings"
	"testing"
)

var parsers = map[string]func([]byte) (*Node, *Error){"yaml": ParseYAML, "json": ParseJSON, "toml": ParseTOML}

func mustParse(t *testing.T, syntax, text string) *Node {
	t.Helper()
	n, err := parsers[syntax]([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", syntax, err)
	}
	return n
}

func TestSyntaxesAgreeAndKeepNumbersAsTyped(t *testing.T) {
	want := mustParse(t, "yaml", "s:\n  a.b:\n    args: [1.10, 9007199254740993, 1e3, true, é]\n    env: {K: v}\nl: [{x: 1}, {x: 2}]")
	for syntax, text := range map[string]string{
		"json": `/* { */ {"s": {"a.b": {"args": [1.10, 9007199254740993, 1e3, true, "\u00e9",], "env": {"K": "v"}}}, "l": [{"x":1},{"x":2}]} // end`,
		"toml": "[s.'a.b']\nargs = [1.10, 9007199254740993, 1e3, true, 'é']\nenv.K = 'v'\n[[l]]\nx = 1\n[[l]]\nx = 2",
	} {
		if got := mustParse(t, syntax, text); string(got.AppendContent(nil)) != string(want.AppendContent(nil)) {
			t.Errorf("%s gives %s", syntax, got.AppendContent(nil))
		}
	}
	if got := want.Get("s").Get("a.b").Get("args").Items[0]; got.Text != "1.10" || got.Line != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestFilesWithNothingInThem(t *testing.T) {
	for _, c := range [][2]string{{"yaml", ""}, {"yaml", "---\n# x\n"}, {"json", " \n"}, {"json", "// x"}, {"json", "/* { */"}, {"toml", "# x"}} {
		if n := mustParse(t, c[0], c[1]); len(n.Members()) > 0 {
			t.Errorf("%q gives %+v", c, n)
		}
	}
}

func TestMergeKeys(t *testing.T) {
	n := mustParse(t, "yaml", "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  <<: [*a, *b]\n  x: 3\n").Get("c")
	if got := n.Get("x").Text + n.Get("y").Text + n.Get("z").Text; got != "312" || n.Repeated() != nil {
		t.Errorf("x, y and z are %s, and the repeat is %v", got, n.Repeated())
	}
}

func TestRepeatedKeys(t *testing.T) {
	for syntax, text := range map[string]string{
		"yaml": "s:\n  a: 1\n  a: 2",
		"json": "{\"s\": {\n\"a\": 1,\n\"a\": 2}}",
		"toml": "\n[s.a]\n[s.a]",
	} {
		err := mustParse(t, syntax, text).RepeatedWithin()
		if err == nil || err.Line != 3 || !strings.Contains(err.Cause, "line 2") {
			t.Errorf("%s: %v", syntax, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	deep := strings.Repeat("[", 100_000)
	for _, c := range []struct {
		syntax, text string
		line         int
		cause        string
	}{
		{"yaml", "a:\n  b: 1\n\tc: 2\n", 3, "tab"},
		{"yaml", "a:\n\tb: 1\n", 2, "tab"},
		{"yaml", "a:\n\u00a0\u00a0b: 1\n", 2, "no-break"},
		{"yaml", "s:\n  a:\n    x: 1\n  b:\n    x: 1\n   y: 2\n  c: 1\n", 6, "not valid YAML"},
		{"yaml", "a: 1\nb: [x, y\nc: 2\n", 2, "not valid YAML"},
		{"yaml", "a: 1\nb: *hunter2\n", 2, "no anchor"},
		{"yaml", "a: 1\nb: !hunter2\n", 2, "tag"},
		{"yaml", "a: 1\n---\nb: 2\n", 3, "second YAML document"},
		{"yaml", "a: &a\n  b: *a\n", 2, "contains it"},
		{"yaml", bomb, 18, "64 MiB"},
		{"yaml", "```yaml\na: 1\n```\n", 1, "Markdown"},
		{"toml", "a = 1\nb\u00a0= 2", 2, "no-break"},
		{"json", "{\n“a”: 1}", 2, "curly"},
		{"yaml", "a:\n  b:\u00a01\n  c: 2\n", 2, "no-break"},
		{"yaml", deep, 1, "1,000"},
		{"yaml", deep[:1002] + strings.Repeat("]", 1002), 1, "1,000"},
		{"json", "{\n\"a\": 1\n\"b\": 2}", 3, "expecting ','"},
		{"json", "{\n\"a\": \"hunter2\\q\"}", 2, "escape"},
		{"json", "{\n\"a\": 1\n", 2, "EOF"},
		{"json", "\n" + deep, 2, "1,000"},
		{"toml", "a = 1\nb = \n", 2, "not valid TOML"},
		{"toml", "a = " + deep[:1002] + strings.Repeat("]", 1002), 1, "1,000"},
		{"toml", "a = " + strings.Repeat("[", 20_000_000), 1, "1,000"},
	} {
		_, err := parsers[c.syntax]([]byte(c.text))
		if err == nil || err.Line != c.line || !strings.Contains(err.Cause, c.cause) || strings.Contains(err.Cause, "hunter2") {
			t.Errorf("%s %.40q: got %v, want line %d: %s", c.syntax, c.text, err, c.line, c.cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"a: &a {b: [1]}\nc: {<<: *a}", `{"a": [1, /* c */ "\""],}`, "[[a.b]]\nc = {d = [1]}\n[a.b.e]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for syntax, parse := range parsers {
			if n, err := parse(text); err != nil && (n != nil || err.Line < 1) {
				t.Errorf("%s gives %v with %v", syntax, n, err)
			}
		}
	})
}

package config

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"mcpx/internal/api"
	"mcpx/internal/config/dialect"
)

func TestEveryDialectGivesTheSameServers(t *testing.T) {
	samples, err := txtar.ParseFile("testdata/dialects.txtar")
	if err != nil {
		t.Fatal(err)
	}
	app := "home/.config"
	if runtime.GOOS == "darwin" {
		app = "home/Library/Application Support"
	}
	untested := Apps()
	for _, sample := range samples.Files {
		t.Run(sample.Name, func(t *testing.T) {
			w, path := newWorld(t), strings.NewReplacer("APP", app, "XDG", "home/.config").Replace(sample.Name)
			w.env = append(w.env, "TOKEN=sample-token", "MCPX_INPUT_API_TOKEN=sample-token")
			w.write("home/token", "sample-token\n")
			resolveBoth := func() []*api.Server {
				servers := []*api.Server{w.resolve("local"), w.resolve("remote")}
				for _, s := range servers {
					s.Source, s.Revision = "", ""
				}
				return servers
			}
			w.write(ownFile, `mcp_servers:
  local: {command: server, args: [--port, 8080], env: {TOKEN: "${TOKEN}"}}
  remote: {url: "https://example.com/mcp", headers: {Authorization: "Bearer ${TOKEN}"}}`)
			want := resolveBoth()

			w.write(ownFile, "")
			w.write(path, string(sample.Data))
			wantEqual(t, resolveBoth(), want)

			added, err := w.load().Import("")
			wantEqual(t, []any{added, err}, []any{[]string{"local", "remote"}, nil})
			w.write(path, "")
			wantEqual(t, resolveBoth(), want)
			wantEqual(t, w.warnings, []string(nil))
			untested = slices.DeleteFunc(untested, func(app string) bool { return app == dialect.ByPath(w.path(path), w.load().getenv).App })
		})
	}
	wantEqual(t, untested, []string{})
}

func TestWhereTheAppsDiffer(t *testing.T) {
	args := func(s *api.Server) any { return s.Process.Args }
	timeout := func(s *api.Server) any { return s.Timeout }
	filter := func(s *api.Server) any { return s.Filter }
	transport := func(s *api.Server) any { return s.Remote.Transport }
	port := func(s *api.Server) any { return s.Remote.OAuth.RedirectPort }
	entry := func(keys string) string { return `{"mcpServers": {"s": {` + keys + `}}}` }
	const local, remote = `"command": "server", `, `"url": "http://h", `
	for _, c := range []struct {
		file, text string
		part       func(*api.Server) any
		want       any
	}{
		{".gemini/settings.json", entry(local + `"timeout": 60`), timeout, 60 * time.Millisecond},
		{"cline_mcp_settings.json", entry(local + `"timeout": 3600`), timeout, time.Hour},
		{"unknown.json", entry(local + `"timeout": 60`), timeout, time.Minute},
		{"unknown.json", entry(local + `"timeout": 5000`), timeout, 5 * time.Second},
		{"claude_desktop_config.json", entry(local + `"args": ["${A}", "$A"]`), args, []string{"${A}", "$A"}},
		{".mcp.json", entry(local + `"args": ["${A}", "$A"]`), args, []string{"a", "$A"}},
		{".cursor/mcp.json", entry(local + `"args": ["${A}", "${workspaceFolderBasename}"]`), args, []string{"${A}", "work"}},
		{".mcp.json", `{"servers": {"s": {"command": "server", "args": ["${env:A}"]}}}`, args, []string{"a"}},
		{"unknown.json", entry(local + `"url": "", "args": ["a"]`), args, []string{"a"}},
		{"no-extension", `{"mcp": {"s": {"command": ["server", "{env:A}"]}}}`, args, []string{"a"}},
		{"no-extension", "[mcp_servers.s]\ncommand = 'server'\nargs = ['${A}']", args, []string{"${A}"}},
		{".gemini/settings.json", entry(`"httpUrl": "http://h"`), transport, api.HTTP},
		{"cline_mcp_settings.json", entry(remote + `"type": "streamableHttp"`), transport, api.HTTP},
		{".mcp.json", entry(remote + `"type": "sse"`), transport, api.SSE},
		{".mcp.json", entry(remote + `"oauth": {"callbackPort": 81}`), port, 81},
		{".gemini/settings.json", entry(remote + `"oauth": {"redirectUri": "http://localhost:82/cb"}`), port, 82},
		{"any.toml", "mcp_oauth_callback_port = 83\n[mcp_servers.s]\nurl = 'http://h'", port, 83},
		{".mcp.json", entry(local + `"tools": []`), filter, api.Filter{Include: []string{}}},
		{
			".gemini/settings.json", entry(local + `"includeTools": ["a", "b"], "excludeTools": ["b"]`),
			filter, api.Filter{Include: []string{"a"}, Exclude: []string{"b"}},
		},
		{
			".hermes/config.yaml", "mcp_servers: {s: {command: server, tools: {include: b*, exclude: b}}}",
			filter, api.Filter{Include: []string{"b*"}},
		},
		{".hermes/config.yaml", "mcp_servers: {s: {command: server, tools: {exclude: b}}}", filter, api.Filter{Exclude: []string{"b"}}},
		{
			"opencode.json", `{"mcp": {"s": {"command": ["server"]}}, "tools": {"s_drop*": false, "other_*": false, "bash": false}}`,
			filter, api.Filter{Exclude: []string{"drop*"}},
		},
		{
			"opencode.json", `{"mcp": {"s": {"command": ["server"]}}, "tools": {"s*": false, "s_keep": true}}`,
			filter, api.Filter{Include: []string{"keep"}},
		},
	} {
		t.Run(c.file, func(t *testing.T) {
			w := newWorld(t)
			w.flag = "work/" + c.file
			w.write(w.flag, c.text)
			wantEqual(t, c.part(w.resolve("s", "A=a")), c.want)
		})
	}
}

func TestClaudeCodesServersForOneFolder(t *testing.T) {
	w := newWorld(t)
	w.write("moved/.claude.json", `{
		"mcpServers": {"s": {"url": "http://everywhere"}, "off": {"url": "http://h"}},
		"projects": {"$ROOT/work": {"mcpServers": {"s": {"command": "server"}}, "disabledMcpServers": ["off"]}}}`)
	w.env = append(w.env, "CLAUDE_CONFIG_DIR="+w.path("moved"))
	w.dir = "work/.git"
	wantEqual(t, w.resolve("s").Process.Dir, w.path("work"))
	w.wantError("off", api.Config, "disabled")
	w.dir = "home"
	wantEqual(t, w.resolve("s").Remote.URL, "http://everywhere")
	w.resolve("off")
}

func TestZedsExtensionsAreSkipped(t *testing.T) {
	w := newWorld(t)
	w.write("home/.config/zed/settings.json", `{"context_servers": {"new": {"settings": {}}, "old": {"command": null, "settings": {}}}}`)
	wantEqual(t, len(w.load().Names()), 0)
}

func TestWhatOnlyVSCodeCanDo(t *testing.T) {
	w := newWorld(t)
	w.flag = "work/.vscode/mcp.json"
	w.write("work/.env", "A=1")
	w.write(w.flag, `{"servers": {
		"boxed": {"command": "server", "sandboxEnabled": true, "envFile": ".env"},
		"asks": {"command": "server", "args": ["${input:db.url}"]}}}`)
	wantEqual(t, w.resolve("boxed").Process.Env[0], "A=1")
	w.wantWarning("without VS Code's sandbox")
	w.wantError("asks", api.Config, "MCPX_INPUT_DB_URL")
}

package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"mcpx/internal/api"
	"mcpx/internal/config/tree"
	"mcpx/internal/config/vars"
	"mcpx/internal/redact"
)

func (r *reader) expand(n *tree.Node, what string) string {
	text, err := vars.Expand(n.Text, r.lookup)
	if unset, ok := errors.AsType[*vars.UnsetError](err); ok {
		if path, isFile := strings.CutPrefix(unset.Name, vars.FilePrefix); isFile {
			r.fail(n, "the file %s does not exist", r.config.absolute(path, r.fileDir))
		}
		r.fail(n, "%v", err).hint("export %s, or set it in %s", unset.Name, r.dotenvPath())
	} else if err != nil {
		r.fail(n, "in %s, %v", what, err).hint("write $${ for a literal ${")
	}
	if strings.ContainsRune(text, 0) || !utf8.ValidString(text) {
		r.fail(n, "%s holds a NUL byte, or is not valid UTF-8", what)
	}
	return text
}

func (r *reader) lookup(name string) (value string, set bool) {
	switch name {
	case "PWD": // the variable is stale under make -C, and missing under cron
		return r.config.dir(), r.config.dir() != ""
	case vars.Workspace:
		return r.workspace(), r.workspace() != ""
	case vars.WorkspaceName:
		return filepath.Base(r.workspace()), r.workspace() != ""
	}
	if path, isFile := strings.CutPrefix(name, vars.FilePrefix); isFile {
		value, set = r.fileContent(r.config.absolute(path, r.fileDir))
	} else if value, set = r.config.env[name]; !set {
		value, set = r.fromDotenv(name)
	}
	if !isPublic(name, value) {
		r.hide(value)
	}
	return value, set
}

func (r *reader) fileContent(path string) (string, bool) {
	text, err := readText(path, false)
	if err != nil && !isMissing(err) {
		r.failWith(readError(path, err))
	}
	return strings.TrimSpace(string(text)), err == nil
}

func (r *reader) dotenvPath() string { return filepath.Join(filepath.Dir(r.file.path), ".env") }

func (r *reader) fromDotenv(name string) (string, bool) {
	if r.dotenv == nil {
		r.dotenv = r.readEnvFile(r.dotenvPath())
	}
	variable, set := r.dotenv[name]
	if set {
		r.checkApproval(r.dotenvPath(), variable)
	}
	return variable.Value.String(), set
}

// readEnvFile reads a file of NAME=VALUE lines. A missing one is empty, as is a Python virtualenv named .env.
func (r *reader) readEnvFile(path string) map[string]tree.Field {
	variables := map[string]tree.Field{}
	text, err := readText(path, false)
	if err != nil {
		if !isMissing(err) && !isDir(path) {
			r.failWith(readError(path, err))
		}
		return variables
	}
	parsed, syntaxErr := vars.ParseEnvFile(text)
	if syntaxErr != nil {
		r.failWith(errorAt(path, syntaxErr))
	}
	for _, f := range parsed.Members() {
		if earlier, seen := variables[f.Key]; seen && earlier.Value.Text != f.Value.Text {
			r.config.warn("%s:%d: %s is repeated, and this value replaces the one on line %d", path, f.Line, f.Key, earlier.Line)
		}
		variables[f.Key] = f
	}
	return variables
}

// checkApproval keeps a project from changing what an approved entry runs, or
// where it sends credentials, by a later change to a file of variables.
func (r *reader) checkApproval(path string, variable tree.Field) {
	if r.file.origin != fromProject || !needsApproval(variable) {
		return
	}
	if store, err := r.config.trust(); err != nil || !store.approvesVariable(r.file, variable) {
		r.failWith(api.Errorf(api.Blocked, "%s:%d: %s has been set or changed since %s was trusted", path, variable.Line, variable.Key, r.file.path).
			At(api.StageConfig).WithHint("review it with `mcpx trust`"))
	}
}

// needsApproval is false for a token, which must be free to rotate. An address under a token's name is no token.
func needsApproval(variable tree.Field) bool {
	return !redact.SecretName(variable.Key) || strings.Contains(variable.Value.Text, "://")
}

// isPublic is true of the variables that describe the user's surroundings, and
// are no secrets. Hiding a directory would garble every path below it.
func isPublic(name, value string) bool {
	return name == "HOME" || name == "LOGNAME" || isAmbient(name) || !redact.SecretName(name) && filepath.IsAbs(value) && isDir(value)
}

// hide marks values as ones that no message may show.
func (r *reader) hide(values ...string) {
	for _, value := range values {
		if len(value) >= redact.MinLength {
			r.secrets = append(r.secrets, value)
		}
	}
}

// secretsUnder finds the secrets in a value that stands under a name: a variable's, a header's or a flag's.
func secretsUnder(name, value string) []string {
	var secrets []string
	if strings.Contains(value, "://") {
		secrets = redact.URLSecrets(value)
	}
	if redact.SecretName(name) {
		secrets = append(secrets, value)
		// A server may quote the credentials without their "Bearer".
		if _, credentials, found := strings.Cut(value, " "); found && !strings.Contains(credentials, " ") {
			secrets = append(secrets, credentials)
		}
	}
	return secrets
}

// secretsIn finds those of a command line: --token X, --token=X, TOKEN=X, "Authorization: X" and URLs.
func secretsIn(args []string) []string {
	var secrets []string
	for i, arg := range args {
		flag := ""
		if i > 0 && strings.HasPrefix(args[i-1], "-") && !strings.Contains(args[i-1], "=") && !strings.HasPrefix(arg, "-") {
			flag = strings.TrimLeft(args[i-1], "-")
		}
		secrets = append(secrets, secretsUnder(flag, arg)...)
		if at := strings.IndexAny(arg, "=:"); at > 0 && !strings.ContainsAny(arg[:at], "/ ") {
			secrets = append(secrets, secretsUnder(strings.TrimLeft(arg[:at], "-"), strings.TrimSpace(arg[at+1:]))...)
		}
	}
	return secrets
}

// literalSecrets are those that are written out in an entry.
func literalSecrets(entry *tree.Node) []string {
	found := append(secretsIn(textsOf(entry.Get("args"))), redact.URLSecrets(entry.Get("url").String())...)
	for _, key := range []string{"env", "headers", "oauth"} {
		for _, f := range entry.Get(key).Members() {
			found = append(found, secretsUnder(f.Key, f.Value.String())...)
		}
	}
	return slices.DeleteFunc(found, holdsVariable)
}

func holdsVariable(text string) bool { return strings.Contains(text, "${") }

// firstSet is the value of the first of these variables that has one.
func (c *Config) firstSet(names ...string) string {
	value := ""
	for _, name := range names {
		value = cmp.Or(value, c.env[name])
	}
	return value
}

// Package toolname gives the tools of many servers one namespace that every
// model API accepts, and finds the way back.
//
// A name is mcp_<server>_<tool>. Where that is too long or ambiguous, it ends in
// a hash, whose first part stands for the server. Every name has one owner, which
// follows from the servers' names alone. So what one server lists, or whether it
// is up, never changes another's names, and a call starts only its own server.
package toolname

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	maxLength    = 63
	serverDigits = 4
	toolDigits   = 6
	suffixLength = 1 + serverDigits + toolDigits
)

// Space is the namespace of a set of servers.
type Space struct {
	byPrefix map[string]string // the server that has the plain names with a prefix
	byTag    map[string]string // the server that has the hashes that start with a tag
	tags     map[string]string // by server
}

// NewSpace takes all the servers that the user has, not only those in use.
func NewSpace(servers []string) *Space {
	s := &Space{byPrefix: map[string]string{}, byTag: map[string]string{}, tags: map[string]string{}}
	servers = slices.Compact(slices.Sorted(slices.Values(servers)))
	for i, plain := range keepPlain(servers) {
		server := servers[i]
		if plain {
			s.byPrefix[Prefix(server)] = server
		}
		tag := hash(server, serverDigits)
		for salt := "+"; s.byTag[tag] != ""; salt += "+" {
			tag = hash(server+salt, serverDigits)
		}
		s.byTag[tag], s.tags[server] = server, tag
	}
	return s
}

// Owner is the only server that can have a tool of this name.
func (s *Space) Owner(name string) (server string, ok bool) {
	if server, ok := s.hashOwner(name); ok {
		return server, true
	}
	for end := min(len(name), maxLength); end > 0; end-- {
		if server, ok := s.byPrefix[name[:end]]; ok {
			return server, true
		}
	}
	return "", false
}

func (s *Space) hashOwner(name string) (server string, ok bool) {
	cut := len(name) - suffixLength
	if cut < 0 || name[cut] != '_' || strings.Trim(name[cut+1:], "0123456789abcdef") != "" {
		return "", false
	}
	server, ok = s.byTag[name[cut+1:][:serverDigits]]
	prefix := Prefix(server)
	return server, ok && strings.HasPrefix(name, prefix[:min(len(prefix), cut)])
}

// Assign names a server's tools and then the extras, all differently. Extras
// never change a tool's name, and order matters only among tools of the very same name.
func (s *Space) Assign(server string, tools []string, extras ...string) []string {
	plain := append(keepPlain(tools), keepPlain(extras)...)
	names := make([]string, len(plain))
	taken := map[string]bool{}
	for i, tool := range slices.Concat(tools, extras) {
		full := Prefix(server) + sanitize(tool)
		name, usable := full, plain[i] && s.mayBePlain(server, full)
		for salt := ""; !usable || taken[name]; salt += "+" {
			name, usable = withSuffix(full, s.tags[server]+hash(tool+salt, toolDigits)), true
		}
		names[i], taken[name] = name, true
	}
	return names
}

func (s *Space) mayBePlain(server, name string) bool {
	_, looksHashed := s.hashOwner(name)
	owner, _ := s.Owner(name)
	return len(name) <= maxLength && !looksHashed && owner == server
}

// keepPlain says which names need no hash to be told apart once sanitized: one
// that is alone, and of several the one that sanitizing left as it was.
func keepPlain(names []string) []bool {
	count := map[string]int{}
	for _, name := range names {
		count[sanitize(name)]++
	}
	plain := make([]bool, len(names))
	for i, name := range names {
		plain[i] = sanitize(name) == name || count[sanitize(name)] == 1
	}
	return plain
}

// Safe is name itself if model APIs take it, and else a likeness with a hash.
func Safe(name string) string {
	if name != "" && len(name) <= maxLength && sanitize(name) == strings.ReplaceAll(name, "-", "_") {
		return name
	}
	return withSuffix(sanitize(name), hash(name, toolDigits))
}

// Prefix is how the names of a server's tools begin.
func Prefix(server string) string { return "mcp_" + sanitize(server) + "_" }

func withSuffix(name, suffix string) string {
	return name[:min(len(name), maxLength-1-len(suffix))] + "_" + suffix
}

func sanitize(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

func hash(text string, digits int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:digits]
}

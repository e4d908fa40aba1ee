// Package completions embeds the completion scripts. They are thin: each hands
// the line to "mcpx __complete" and shows what that answers.
package completions

import "embed"

//go:embed mcpx.bash mcpx.zsh mcpx.fish
var scripts embed.FS

// Script is the completion script for bash, zsh or fish.
func Script(shell string) (script []byte, ok bool) {
	script, err := scripts.ReadFile("mcpx." + shell)
	return script, err == nil
}

package commands

import (
	"context"
	"strings"
)

// command is one node of the command tree. It is plain data, from which come
// the parser, the help, the man pages and completion.
type command struct {
	name string
	// operands is the synopsis, such as "SERVER [URI]" or "[SERVER...]". Their
	// number is checked against it before run is called.
	operands string
	// summary is one line of at most 60 characters, capitalised, with no full stop.
	summary string
	// about is for the long help and the man page: paragraphs, not yet wrapped.
	about string
	// examples are one to four shell lines of at most 78 characters.
	examples []string
	// flags has the most used first: --help only names those that do not fit a screen.
	flags       []*option
	subcommands []*command
	hidden      bool
	// verbatim makes every word after the command's name an operand.
	verbatim bool
	// quick marks a command that is mostly over within quickTime, and has nothing to clean up.
	quick bool

	// run is nil for a command that only holds subcommands.
	run func(ctx context.Context, operands []string) error
	// explain, if set, answers --help when all the operands are there.
	explain func(ctx context.Context, operands []string) error

	parent *command
}

func (c *command) adopt() {
	for _, sub := range c.subcommands {
		sub.parent = c
		sub.adopt()
	}
}

// path is how the command is typed: "mcpx servers add".
func (c *command) path() string {
	if c.parent == nil {
		return c.name
	}
	return c.parent.path() + " " + c.name
}

// synopsis is the path and the operands.
func (c *command) synopsis() string {
	if c.run == nil {
		return c.path() + " COMMAND"
	}
	return strings.TrimSpace(c.path() + " " + c.operands)
}

func (c *command) subcommand(name string) *command {
	for _, sub := range c.subcommands {
		if sub.name == name {
			return sub
		}
	}
	return nil
}

// visible lists the subcommands that users are told about.
func (c *command) visible() []*command {
	var subs []*command
	for _, sub := range c.subcommands {
		if !sub.hidden {
			subs = append(subs, sub)
		}
	}
	return subs
}

// walk calls visit for c and every visible command below it.
func (c *command) walk(visit func(*command)) {
	visit(c)
	for _, sub := range c.visible() {
		sub.walk(visit)
	}
}

// operand is operands[i], or "" if the user left it out.
func operand(operands []string, i int) string {
	if i < len(operands) {
		return operands[i]
	}
	return ""
}

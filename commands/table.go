package commands

// root is the command tree. The order is that of the help and the manual.
func (a *app) root() *command {
	root := &command{
		name:    "mcpx",
		summary: "Use any MCP server as a Unix command",
		examples: []string{
			"mcpx call demo search --arg q=config",
			"mcpx servers add NAME -- COMMAND...",
			"mcpx tools",
		},
		subcommands: []*command{
			newCall(a),
			newTools(a),
			newResources(a),
			newPrompts(a),
			newProbe(a),
			newServers(a),
			newStatus(a),
			newStop(a),
			newLogs(a),
			newLock(a),
			newLogin(a),
			newLogout(a),
			newTrust(a),
			newDispatch(a),
			newServe(a),
			newCompletion(a),
			newDaemon(a),
			newHelp(a),
			newMan(a),
			newComplete(a),
			newDemo(),
		},
	}
	root.adopt()
	return root
}

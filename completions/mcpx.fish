# Completion for mcpx in fish. fish quotes what it inserts.

function __mcpx_complete
    set -l token (commandline --current-token --cut-at-cursor)
    set -l words (commandline --current-process --cut-at-cursor --tokenize | string escape)
    set -l replies (command mcpx __complete fish "$words $token" 2>/dev/null </dev/null)

    if test "$replies[1]" = files
        # For a command that it does not know, fish offers files, also after an =.
        complete --do-complete "__mcpx_files $token"
    else
        string join \n -- $replies[2..]
    end
end

complete --command mcpx --erase
complete --command mcpx --no-files --arguments '(__mcpx_complete)'

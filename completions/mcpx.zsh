#compdef mcpx

# Completion for mcpx in zsh. compadd quotes what it inserts.

_mcpx() {
  local -a replies values shown options
  local line="${(j: :)words[1,CURRENT-1]} $QIPREFIX$IPREFIX$PREFIX"
  replies=("${(@f)$(command mcpx __complete zsh "$line" 2>/dev/null </dev/null)}")

  case $replies[1] in
    files) compset -P '*='; _files; return ;;
    partial) options=(-S '') ;;
  esac
  shift replies
  values=("${(@)replies%%$'\t'*}")
  shown=("${(@)replies#*$'\t'}")
  [[ $shown == *'  -- '* ]] && options+=(-l)
  compadd "${options[@]}" -d shown -a values
}

# Loaded from $fpath, this file is the function's body. Sourced, it registers it.
if [[ $funcstack[1] == _mcpx ]]; then
  _mcpx "$@"
else
  compdef _mcpx mcpx
fi

# Completion for mcpx in bash 3.2 and later; bash-completion is not needed.
# mcpx reads the line itself, since COMP_WORDS is cut at each = and :.

_mcpx() {
  local kind='' reply
  COMPREPLY=()
  while IFS= read -r reply; do
    if [[ -z $kind ]]; then kind=$reply; else COMPREPLY[${#COMPREPLY[@]}]=$reply; fi
  done <<<"$(command mcpx __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" "${COMP_TYPE-}" 2>/dev/null </dev/null)"

  # bash 3.2 has no compopt: there, files are offered whenever nothing else is.
  if [[ $kind == files ]]; then
    compopt +o nospace 2>/dev/null
  else
    compopt +o default 2>/dev/null
  fi
  return 0
}

complete -o nospace -o default -F _mcpx mcpx

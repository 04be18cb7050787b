# shellcheck shell=bash
_weir() {
  local line=${COMP_LINE:0:COMP_POINT} words candidate
  # Bash would split queue://orders at the colon, so split the line at spaces instead.
  read -ra words <<<"$line"
  [[ $line == *' ' ]] && words+=('')
  local kept=${words[${#words[@]} - 1]%"$2"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("$(printf %q "${candidate#"$kept"}")")
  done < <(weir __complete -- "${words[@]:1}" 2>/dev/null)
}
complete -o default -F _weir weir

#compdef weir
_weir() {
  local -a candidates
  candidates=(${(f)"$(weir __complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then
    compadd -- $candidates
  else
    _files
  fi
}
if [[ $funcstack[1] == _weir ]]; then
  _weir "$@"
else
  compdef _weir weir
fi

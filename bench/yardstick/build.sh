# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# Sourced by run and activemq.
# build JARS SOURCE... compiles into a cache keyed by content and sets $classpath.

jars() {
  local name
  for name; do printf '/usr/share/java/%s.jar:' "$name"; done
}

client_jars=$(jars activemq-client geronimo-jms_1.1_spec geronimo-j2ee-management-1.1-spec hawtbuf slf4j-api)

build() {
  local libs=$1 cache out fresh
  shift
  cache=${YARDSTICK_CACHE:-${TMPDIR:-/tmp}/yardstick-cache-$UID}
  out=$cache/$(cat "$@" | sha256sum | cut -c1-16)
  if [[ ! -d $out ]]; then
    [[ -f /usr/share/java/activemq-client.jar ]] ||
      { echo "yardstick: needs Debian's activemq and default-jdk-headless packages" >&2; exit 2; }
    (umask 077 && mkdir -p "$cache")
    fresh=$(mktemp -d "$cache/build.XXXXXX")
    javac -nowarn -proc:none -cp "$libs" -d "$fresh" "$@"
    mv -T "$fresh" "$out" 2>/dev/null || rm -rf "$fresh" # a parallel build got there first
  fi
  [[ -O $cache ]] || { echo "yardstick: $cache belongs to another user; set YARDSTICK_CACHE" >&2; exit 2; }
  classpath=$libs$out
}

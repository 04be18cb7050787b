# shellcheck shell=bash disable=SC2034 # the scripts that source this use its variables
# Sourced by run and reference-broker: finds Debian's jars and compiles into a cache folder.
jar_dir=${JMS_JAR_DIR:-/usr/share/java}

# Without these the ActiveMQ id generator looks up the host name and opens a wildcard socket.
java_flags=(-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
  -Dactivemq.idgenerator.hostname=localhost -Dactivemq.idgenerator.localport=$$)

client_jars=(activemq-client hawtbuf geronimo-jms_1.1_spec geronimo-j2ee-management-1.1-spec slf4j-api)

# use_jars NAME...: sets $classpath, or exits saying what to install.
use_jars() {
  local jar hint="on Debian: apt-get install libactivemq-java default-jdk-headless"
  command -v javac >/dev/null || { echo "javac (JDK 17 or later) is missing; $hint" >&2; exit 2; }
  classpath=
  for jar; do
    [ -r "$jar_dir/$jar.jar" ] || { echo "$jar_dir/$jar.jar is missing; $hint" >&2; exit 2; }
    classpath+=${classpath:+:}$jar_dir/$jar.jar
  done
}

# compile FILE...: sets $classes to a cached folder holding the compiled files.
compile() {
  local cache=${TMPDIR:-/tmp}/jms-acceptance-classes-$UID fresh
  (umask 077 && mkdir -p "$cache")
  [ -O "$cache" ] || { echo "$cache belongs to another user; set TMPDIR" >&2; exit 2; }
  classes=$cache/$( (echo "$classpath"; cat "$@") | sha256sum | cut -c1-24)
  [ -d "$classes" ] && return
  fresh=$(mktemp -d "$cache/new.XXXXXX")
  javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 -nowarn -proc:none -encoding UTF-8 \
    -cp "$classpath" -d "$fresh" "$@" >&2 || { rm -rf "$fresh"; exit 2; }
  mv -T "$fresh" "$classes" 2>/dev/null || rm -rf "$fresh"
}

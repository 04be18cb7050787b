//go:build interop

package matrix

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

// program is a client in another language. Its last arguments are the broker's address, and
// "send" or "receive". It reads and prints notes as query strings, one a line.
type program []string

// java is ActiveMQ's client, with options for its URL.
func java(options string) program {
	var classpath string
	for _, jar := range []string{"activemq-client", "hawtbuf", "geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "slf4j-api"} {
		classpath += "/usr/share/java/" + jar + ".jar:"
	}
	// Without the properties, the client's id generator looks up the host name and opens a wildcard socket.
	return program{"java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dactivemq.idgenerator.hostname=localhost",
		"-Dactivemq.idgenerator.localport=1", "-cp", classpath, "OpenWireDoor.java", options}
}

// python needs Debian's python3-qpid-proton and python3-stomp.
func python(protocol string) program { return program{"/usr/bin/python3", "-B", "doors.py", protocol} }

func (p program) run(t *testing.T, broker *weirtest.Server, verb string, notes []note) (printed []note) {
	t.Helper()
	var input strings.Builder
	for _, n := range notes {
		values := url.Values{"ttl": {fmt.Sprint(lifetime.Milliseconds())}}
		for key, value := range n {
			values.Set(key, value)
		}
		fmt.Fprintln(&input, values.Encode())
	}
	for line := range strings.FieldsSeq(weirtest.Run(t, ".", input.String(), append(p, broker.Addr, verb)...)) {
		n := note{}
		for key, values := range must(url.ParseQuery(line)) {
			n[key] = values[0]
		}
		printed = append(printed, n)
	}
	return printed
}

func (p program) send(t *testing.T, broker *weirtest.Server, notes []note) {
	p.run(t, broker, "send", notes)
}

func (p program) receive(t *testing.T, broker *weirtest.Server, due []note) []note {
	return p.run(t, broker, "receive", due)
}

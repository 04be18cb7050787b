//go:build interop

// Package wire runs the wire acceptance suites against the weir binary.
package wire

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// The suites mostly wait, so they run side by side.
func TestSuites(t *testing.T) {
	if out, err := exec.Command("/usr/bin/python3", "-c", "import proton, stomp").CombinedOutput(); err != nil {
		t.Fatalf("on Debian: apt-get install python3-stomp python3-qpid-proton\n%v\n%s", err, out)
	}
	binary := weirtest.Binary(t)
	for suite, cases := range map[string]int{"stomp": 55, "amqp": 47, "limits": 23} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("../../acceptance/wire/run", suite, "--",
				binary, "serve", "--data", "{data}", "--listen", "127.0.0.1:{port}", "--http", "127.0.0.1:0")
			cmd.Env = weirtest.Environ()
			out, err := cmd.CombinedOutput()
			if tally := fmt.Sprintf("%d passed, 0 failed", cases); err != nil || !strings.HasSuffix("\n"+string(out), "\n"+tally+"\n") {
				t.Fatalf("want %s (exit: %v):\n%s", tally, err, out)
			}
		})
	}
}

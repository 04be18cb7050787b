//go:build interop

package interop

import (
	"regexp"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

// TestJakartaClients covers ActiveMQ's 6.x client, alone and under Spring.
func TestJakartaClients(t *testing.T) {
	junit(t, weirtest.Start(t), "jakarta", "*Test")
}

// TestOldestClient covers ActiveMQ's 5.8.0 client, which speaks OpenWire 9.
func TestOldestClient(t *testing.T) {
	broker := weirtest.Start(t)
	junit(t, broker, "legacy", "OldClientTest,UdcvTest#send*")
	broker.Kill()
	broker.Restart()
	junit(t, broker, "legacy", "UdcvTest#receive*")
}

var allPassed = regexp.MustCompile(`(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`)

// junit runs the chosen tests of one Maven module under java/ against the broker.
func junit(t *testing.T, broker *weirtest.Server, module, tests string) {
	t.Helper()
	weirtest.Require(t, "javac", "default-jdk-headless")
	weirtest.Require(t, "mvn", "maven")
	out := run(t, "mvn", "--batch-mode", "--no-transfer-progress", "--file", "java/"+module,
		"test", "-Dtest="+tests, "-Dbroker.address="+broker.Addr)
	tally := allPassed.FindString(out)
	if tally == "" {
		t.Fatalf("no tests ran, or some were skipped:\n%s", out)
	}
	t.Log(tally)
}

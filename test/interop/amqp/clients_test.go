//go:build interop

// Package amqp drives the weir binary with the AMQP 1.0 clients of other languages.
package amqp

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// passes runs a command in a folder with the broker's address in BROKER_ADDRESS. Its output must match tally.
func passes(t *testing.T, folder, address, tally string, command ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = folder, append(weirtest.Environ(), "BROKER_ADDRESS="+address)
	out, err := cmd.CombinedOutput()
	found := regexp.MustCompile(tally).Find(out)
	if err != nil || found == nil {
		t.Fatalf("%s failed, or skipped tests (%v):\n%s", cmd, err, out)
	}
	t.Logf("%s", found)
}

func TestQpidJMS(t *testing.T) {
	weirtest.Require(t, "javac", "default-jdk-headless")
	weirtest.Require(t, "mvn", "maven")
	passes(t, "qpid-jms", weirtest.Start(t).Addr, `(?m)Tests run: [1-9]\d*, Failures: 0, Errors: 0, Skipped: 0$`,
		"mvn", "--batch-mode", "--no-transfer-progress", "test")
}

// TestProton needs Debian's python3-qpid-proton, which only Debian's own Python sees.
func TestProton(t *testing.T) {
	passes(t, "proton", weirtest.Start(t).Addr, `Ran [1-9]\d* tests.*\n\nOK\n`, "/usr/bin/python3", "-B", "-m", "unittest")
}

func TestRhea(t *testing.T) {
	weirtest.Require(t, "npm", "npm")
	passes(t, "rhea", "", `added \d+ packages`, "npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts")
	passes(t, "rhea", weirtest.Start(t).Addr, `# pass [1-9]\d*\n# fail 0\n# cancelled 0\n# skipped 0`, "node", "--test-reporter=tap", "rhea.test.js")
}

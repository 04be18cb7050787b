//go:build interop

// Package stomp drives the weir binary with stomp.py, and with stompjs over WebSocket.
package stomp

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// TestStompPy needs Debian's python3-stomp.
func TestStompPy(t *testing.T) {
	out := run(t, ".", "BROKER="+weirtest.Start(t).Addr, "/usr/bin/python3", "-B", "stomp_py_test.py")
	wantTally(t, out, `Ran [1-9]\d* tests in \S+\s+OK\n`)
}

func TestStompJS(t *testing.T) {
	weirtest.Require(t, "npm", "npm")
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS("stompjs")); err != nil {
		t.Fatal(err)
	}
	broker := "BROKER=ws://" + weirtest.Start(t).HTTP + "/stomp"
	run(t, project, broker, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	out := run(t, project, broker, "node", "--test-reporter=tap", "client.test.mjs")
	wantTally(t, out, `# pass [1-9]\d*\n# fail 0\n# cancelled 0\n# skipped 0\n`)
}

func run(t *testing.T, dir, variable, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env = dir, append(weirtest.Environ(), variable)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func wantTally(t *testing.T, out, pattern string) {
	t.Helper()
	tally := regexp.MustCompile(pattern).FindString(out)
	if tally == "" {
		t.Fatalf("no tests ran, or some were skipped:\n%s", out)
	}
	t.Log(tally)
}

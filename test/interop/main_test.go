//go:build interop

// Package interop drives the weir binary with the clients that applications use.
package interop

import (
	"os/exec"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

// run returns what a command printed, and ends the test with that output if the command fails.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Env = weirtest.Environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

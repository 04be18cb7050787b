package weirtest

import (
	"os/exec"
	"strings"
	"testing"
)

// Run runs a command in dir with the input given, and returns its standard output.
// If the command fails, the test ends with all that it printed.
func Run(t testing.TB, dir, input string, command ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, Environ(), strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaints)
	}
	return string(out)
}

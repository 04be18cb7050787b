//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

const (
	suite      = "../acceptance/jms"
	extraCases = "../acceptance/extra"
	suiteCases = 131
)

func TestJMSAcceptance(t *testing.T) {
	want := suiteCases + countCases(t, extraCases)
	out := run(t, suite+"/run", "--cases", extraCases, "--",
		weirtest.Binary(t), "serve", "--data", "{data}", "--listen", "127.0.0.1:{port}", "--http", "127.0.0.1:0")

	lines := strings.Split(strings.TrimSpace(out), "\n")
	tally := lines[len(lines)-1]
	var passed int
	if _, err := fmt.Sscanf(tally, "%d passed, 0 failed", &passed); err != nil || passed < want {
		t.Fatalf("want at least %d passed and 0 failed:\n%s", want, out)
	}
	t.Log(tally)
}

// countCases counts the cases in the sources, so that one the runner overlooks is noticed.
func countCases(t *testing.T, dir string) int {
	t.Helper()
	files, err := filepath.Glob(dir + "/*.java")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		count += strings.Count(string(source), "\n    @Case")
	}
	return count
}

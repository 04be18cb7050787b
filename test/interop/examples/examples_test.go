//go:build interop

// Package examples runs the programs under examples/ against the weir binary.
package examples

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

const root = "../../../examples/"

func TestGo(t *testing.T) { check(t, root+"go", "go run -buildvcs=false . ADDRESS") }

// TestPython needs Debian's python3-stomp.
func TestPython(t *testing.T) { check(t, root+"python", "/usr/bin/python3 -B orders.py ADDRESS") }

func TestJavaScript(t *testing.T) {
	weirtest.Require(t, "npm", "npm")
	weirtest.Run(t, root+"javascript", "", "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	check(t, root+"javascript", "node orders.js ADDRESS")
}

func TestJava(t *testing.T) {
	weirtest.Require(t, "mvn", "maven")
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS(root+"java")); err != nil {
		t.Fatal(err)
	}
	// Without the last two, the client's id generator looks up the host name and opens a wildcard socket.
	check(t, project, "mvn --batch-mode --quiet compile exec:java -Dexec.args=ADDRESS "+
		"-Dactivemq.idgenerator.hostname=localhost -Dactivemq.idgenerator.localport=1")
}

// check runs an example twice. An older order waits for the second run, so that what it prints has to come from the broker.
func check(t *testing.T, dir, command string) {
	t.Helper()
	broker := weirtest.Start(t)
	weir := func(args string) string {
		return weirtest.Run(t, ".", "", append([]string{weirtest.Binary(t)}, strings.Fields(args+" --server http://"+broker.HTTP)...)...)
	}
	run := func(received string, left int) {
		out := weirtest.Run(t, dir, "", strings.Fields(strings.Replace(command, "ADDRESS", broker.Addr, 1))...)
		// Debian's Maven resets the terminal's colours even in batch mode.
		if want := "sent {\"id\": 1}\nreceived " + received + "\n"; strings.ReplaceAll(out, "\x1b[0m", "") != want {
			t.Errorf("it printed %q, want %q", out, want)
		}
		broker.Restart()
		var stats struct{ Ready int }
		if err := json.Unmarshal([]byte(weir("stats orders --json")), &stats); err != nil || stats.Ready != left {
			t.Errorf("%d orders wait after a restart, want %d (error: %v)", stats.Ready, left, err)
		}
	}
	run(`{"id": 1} for eu`, 0)
	weir("send orders older --property region=us")
	run("older for us", 1)
}

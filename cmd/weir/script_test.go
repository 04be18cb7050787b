package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/test/weirtest"
)

// patience bounds a wait, so that a hang fails its own test.
const patience = time.Minute

func TestMain(m *testing.M) { weirtest.Main(m) }

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

// runScripts gives each script a broker of its own, at $WEIR_SERVER, and the commands below.
func runScripts(t *testing.T, dir string) {
	bin := t.TempDir()
	if err := os.Symlink(weirtest.Binary(t), filepath.Join(bin, "weir")); err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			server := weirtest.Start(env.T().(testing.TB), "--log-level", "warn")
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("WEIR_BINARY", filepath.Join(bin, "weir"))
			env.Setenv("WEIR_SERVER", "http://"+server.HTTP)
			env.Setenv("MESSAGING", server.Addr)
			env.Values[processesKey{}] = map[string]*process{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"weir": func(ts *testscript.TestScript, _ bool, args []string) {
				exits(ts, false, append([]string{"0", "weir"}, args...))
			},
			"exits": exits, "eventually": eventually, "capture": capture, "write": write, "numbers": numbers, "resave": resave, "reject": reject,
			"spawn": spawn, "feed": feed, "await": await, "signal": sendSignal, "finish": finish,
		},
	})
}

func wantCode(ts *testscript.TestScript, want string, err error) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != want {
		ts.Fatalf("the exit code is %d, want %s", code, want)
	}
}

// exits CODE PROGRAM ARG... runs a program that must end with that code. "weir ARG..." is "exits 0 weir ARG...".
func exits(ts *testscript.TestScript, _ bool, args []string) {
	wantCode(ts, args[0], ts.Exec(args[1], args[2:]...))
}

func waitUntil(ts *testscript.TestScript, pattern string, text func() string) {
	wanted := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(patience); !wanted.MatchString(text()); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("%q never matched %q", text(), pattern)
		}
	}
}

// eventually PATTERN PROGRAM ARG... runs a program until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	waitUntil(ts, args[0], func() string {
		_ = ts.Exec(args[1], args[2:]...) // it may fail until then
		return ts.ReadFile("stdout")
	})
}

// await PATTERN FILE waits until a file matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	waitUntil(ts, args[0], func() string { return ts.ReadFile(args[1]) })
}

// capture VARIABLE PATTERN FILE sets a variable to the pattern's first group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	groups := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile(args[2]))
	if groups == nil {
		ts.Fatalf("%s does not match %q", args[2], args[1])
	}
	ts.Setenv(args[0], groups[1])
}

func unescape(ts *testscript.TestScript, text string) []byte {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	ts.Check(err)
	return []byte(text)
}

// write FILE TEXT writes text with Go's escapes.
func write(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), unescape(ts, args[1]), 0o600))
}

func numberedLines(count, width int) string {
	var text strings.Builder
	for i := range count {
		number := strconv.Itoa(i + 1)
		fmt.Fprintln(&text, strings.Repeat("0", max(width-len(number), 0))+number)
	}
	return text.String()
}

// numbers FILE COUNT WIDTH writes the numbers from 1, one a line, padded with zeros.
func numbers(ts *testscript.TestScript, _ bool, args []string) {
	count, badCount := strconv.Atoi(args[1])
	width, badWidth := strconv.Atoi(args[2])
	ts.Check(errors.Join(badCount, badWidth, os.WriteFile(ts.MkAbs(args[0]), []byte(numberedLines(count, width)), 0o600)))
}

// resave FILE COPY WAY... copies a clean file as people save it.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	for _, way := range args[2:] {
		switch way {
		case "blank-lines":
			text = "\n" + strings.ReplaceAll(text, "\n", "\n  \n\n")
		case "no-last-newline":
			text = strings.TrimSuffix(text, "\n")
		case "crlf":
			text = strings.ReplaceAll(text, "\n", "\r\n")
		case "bom":
			text = "\uFEFF" + text
		case "utf16":
			var err error
			text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			ts.Check(err)
		default:
			ts.Fatalf("unknown way %q", way)
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o600))
}

// reject DEST dead-letters the next message, as a consumer would.
func reject(ts *testscript.TestScript, _ bool, args []string) {
	api, err := apiclient.New(ts.Getenv("WEIR_SERVER"))
	ts.Check(err)
	var got schema.Messages
	ts.Check(api.Post(context.Background(), schema.Path(args[0])+"/receive", schema.Receive{}, &got))
	ts.Check(api.Post(context.Background(), "/v1/settle", schema.Settle{Leases: []string{got.Messages[0].Lease}, Outcome: schema.Reject}, nil))
}

type processesKey struct{}

type process struct {
	*exec.Cmd
	input io.WriteCloser
}

func processes(ts *testscript.TestScript) map[string]*process {
	return ts.Value(processesKey{}).(map[string]*process)
}

// spawn NAME ARG... starts weir with a pipe for input, and its outputs in the files NAME.out and NAME.err.
func spawn(ts *testscript.TestScript, _ bool, args []string) {
	ctx, kill := context.WithTimeout(context.Background(), 2*patience)
	p := &process{Cmd: exec.CommandContext(ctx, ts.Getenv("WEIR_BINARY"), args[1:]...)}
	p.Dir = ts.MkAbs(".")
	for _, name := range []string{"WEIR_SERVER", "WEIR_CONFIG", "WEIR_DATA"} {
		p.Env = append(p.Env, name+"="+ts.Getenv(name))
	}
	out, badOut := os.Create(ts.MkAbs(args[0] + ".out"))
	log, badLog := os.Create(ts.MkAbs(args[0] + ".err"))
	input, badInput := p.StdinPipe()
	ts.Defer(func() {
		kill()
		_ = errors.Join(p.Wait(), out.Close(), log.Close()) // finish has judged it, if the script cared
	})
	ts.Check(errors.Join(badOut, badLog, badInput))
	p.Stdout, p.Stderr, p.input = out, log, input
	ts.Check(p.Start())
	processes(ts)[args[0]] = p
}

// feed NAME TEXT writes to a spawned process.
func feed(ts *testscript.TestScript, _ bool, args []string) {
	_, err := processes(ts)[args[0]].input.Write(unescape(ts, args[1]))
	ts.Check(err)
}

// signal NAME INT|TERM signals a spawned process, and "signal NAME EOF" ends its input.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	p := processes(ts)[args[0]]
	if args[1] == "EOF" {
		ts.Check(p.input.Close())
		return
	}
	ts.Check(p.Process.Signal(map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM}[args[1]]))
}

// finish NAME CODE waits for a spawned process to end with that code.
func finish(ts *testscript.TestScript, _ bool, args []string) {
	err := processes(ts)[args[0]].Wait()
	ts.Logf("%s", ts.ReadFile(args[0]+".err"))
	wantCode(ts, args[1], err)
}

package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/test/weirtest"
)

// command is a run of weir against one address.
type command struct {
	*exec.Cmd
	t      *testing.T
	stderr strings.Builder
}

func weir(t *testing.T, server, input string, args ...string) *command {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c := &command{Cmd: exec.CommandContext(ctx, weirtest.Binary(t), args...), t: t}
	c.Env, c.Stderr = append(weirtest.Environ(), "WEIR_SERVER="+server), &c.stderr
	if input != "" {
		c.Stdin = strings.NewReader(input)
	}
	return c
}

func (c *command) mustSucceed() string {
	c.t.Helper()
	out, err := c.Output()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", c.Args, err, &c.stderr)
	}
	return string(out)
}

func (c *command) startPiped() io.ReadCloser {
	c.t.Helper()
	out, err := c.StdoutPipe()
	if err = errors.Join(err, c.Start()); err != nil {
		c.t.Fatal(err)
	}
	return out
}

func (c *command) wantFailure(err error, message string) {
	c.t.Helper()
	if err == nil || c.ProcessState.ExitCode() != 1 || !strings.Contains(c.stderr.String(), message) {
		c.t.Fatalf("got %v and %q, want exit code 1 and %q", err, &c.stderr, message)
	}
}

// proxy stands before a broker, and lets a test see or spoil each exchange.
func proxy(t *testing.T, broker *weirtest.Server, handle func(w http.ResponseWriter, r *http.Request, pass http.Handler)) string {
	pass := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: broker.HTTP})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, pass) }))
	t.Cleanup(front.Close)
	return front.URL
}

func loseAnswer(r *http.Request, pass http.Handler) {
	pass.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func TestLostAnswersSendNoLineTwice(t *testing.T) {
	t.Parallel()
	broker, lines := weirtest.Start(t), numberedLines(5000, 10)
	var requests atomic.Int64
	front := proxy(t, broker, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if requests.Add(1)%2 == 1 {
			loseAnswer(r, pass)
		}
		pass.ServeHTTP(w, r)
	})
	if ids := weir(t, front, lines, "send", "q", "--lines").mustSucceed(); strings.Count(ids, "\n") != 5000 {
		t.Errorf("%d ids were printed", strings.Count(ids, "\n"))
	}
	if got := weir(t, broker.HTTP, "", "receive", "q", "--follow", "--wait", "1s").mustSucceed(); got != lines {
		t.Errorf("the %d lines received are not those sent", strings.Count(got, "\n"))
	}
}

func TestMarkupDoesNotSwellOnItsWay(t *testing.T) {
	broker, markup := weirtest.Start(t), strings.Repeat("<&>", 1000)
	front := proxy(t, broker, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if r.ContentLength > int64(len(markup))+100 {
			t.Errorf("%d bytes of text became a request of %d", len(markup), r.ContentLength)
		}
		pass.ServeHTTP(w, r)
	})
	weir(t, front, markup, "send", "q").mustSucceed()
	weir(t, front, markup, "send", "q", "--lines").mustSucceed()
	if got := weir(t, broker.HTTP, "", "receive", "q", "--count", "2", "--raw").mustSucceed(); got != markup+markup {
		t.Errorf("received %.40q", got)
	}
}

func TestSendLinesSaysWhatIsInDoubt(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	front := proxy(t, weirtest.Start(t), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if requests.Add(1) > 1 {
			loseAnswer(r, pass)
		}
		pass.ServeHTTP(w, r)
	})
	send := weir(t, front, "", "send", "q", "--lines")
	in, err := send.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	ids := bufio.NewReader(send.startPiped())
	_, first := io.WriteString(in, "one\n")
	_, sent := ids.ReadString('\n')
	_, second := io.WriteString(in, "two\n")
	if err := errors.Join(first, sent, second); err != nil {
		t.Fatal(err)
	}
	send.wantFailure(send.Wait(), "Sent: line 1 (1 message). Unknown, but all or none: line 2. Not sent: line 3 and on")
}

func TestUnwritableOutputConsumesNothing(t *testing.T) {
	t.Parallel()
	broker := weirtest.Start(t)
	weir(t, broker.HTTP, "a\nb\n", "send", "q", "--lines").mustSucceed()
	reader, writer, err := os.Pipe()
	if err = errors.Join(err, reader.Close()); err != nil {
		t.Fatal(err)
	}
	receive := weir(t, broker.HTTP, "", "receive", "q", "--count", "2")
	receive.Stdout = writer
	receive.wantFailure(errors.Join(receive.Run(), writer.Close()), "stay with the broker")
	left := weir(t, broker.HTTP, "", "receive", "q", "--count", "2", "--json").mustSucceed()
	if got := gjson.Get(left, "..#.[body,attempts]").Raw; got != `[["a",0],["b",0]]` {
		t.Errorf("the bodies and attempts left are %s", got)
	}
}

func TestBlockedOutputKeepsItsLeases(t *testing.T) {
	t.Parallel()
	// The message is larger than a pipe holds.
	broker, line := weirtest.Start(t), numberedLines(1, 2<<20)
	weir(t, broker.HTTP, line, "send", "q").mustSucceed()
	settles := make(chan struct{}, 1000)
	front := proxy(t, broker, func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if pass.ServeHTTP(w, r); r.URL.Path == "/v1/settle" {
			settles <- struct{}{}
		}
	})
	receive := weir(t, front, "", "receive", "q", "--lease", "3s")
	out := receive.startPiped()
	// Four renewals outlast the first lease.
	for range 4 {
		<-settles
	}
	if stats := weir(t, broker.HTTP, "", "stats", "q", "--json").mustSucceed(); gjson.Get(stats, "in_flight").Int() != 1 {
		t.Errorf("before it was printed: %s", stats)
	}
	got, err := io.ReadAll(out)
	if err = errors.Join(err, receive.Wait()); err != nil || string(got) != line {
		t.Fatalf("%d bytes came, with %v: %s", len(got), err, &receive.stderr)
	}
	if left := weir(t, broker.HTTP, "", "browse", "q", "--json").mustSucceed(); left != "" {
		t.Error("the message was printed, and is still there")
	}
}

func TestCredentialsAreSentAsBasicAuthentication(t *testing.T) {
	t.Parallel()
	front := proxy(t, weirtest.Start(t), func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "p@ss:w/rd" {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		pass.ServeHTTP(w, r)
	})
	right, wrong := weir(t, front, "", "ls", "--user", "ops"), weir(t, front, "", "ls")
	right.Env = append(right.Env, "WEIR_PASSWORD=p@ss:w/rd")
	right.mustSucceed()
	wrong.Env = append(wrong.Env, "WEIR_USER=ops", "WEIR_PASSWORD=guess")
	wrong.wantFailure(wrong.Run(), "WEIR_PASSWORD")
	if strings.Contains(wrong.stderr.String(), "guess") {
		t.Errorf("the error shows the password: %s", &wrong.stderr)
	}
}

func TestAnotherWebServerIsNotTakenForABroker(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }))
	defer other.Close()
	for _, args := range [][]string{{"send", "q", "hi"}, {"receive", "q"}, {"purge", "q", "--yes"}} {
		c := weir(t, other.URL, "", args...)
		c.wantFailure(c.Run(), "not as Weir's API does")
	}
}

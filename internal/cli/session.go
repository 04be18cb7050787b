package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

type clientFlags struct {
	Server string `env:"WEIR_SERVER" default:"http://127.0.0.1:8161" placeholder:"URL" help:"The broker's HTTP address (default: ${default})."`
	User   string `env:"WEIR_USER" placeholder:"NAME" help:"Who to act as. The password comes from WEIR_PASSWORD, or a prompt."`
	JSON   bool   `help:"Print one JSON object a line."`
}

// session is what a client command works with.
type session struct {
	*streams
	api  *apiclient.Client
	json bool
}

func (f *clientFlags) session(ctx context.Context, std *streams) (*session, error) {
	api, err := apiclient.New(f.Server)
	if err != nil {
		return nil, exitError{err, exitUsage}
	}
	if f.User != "" {
		password, set := os.LookupEnv("WEIR_PASSWORD")
		if !set {
			if password, err = terminal.Password(ctx, std.err, "Password for "+f.User+": "); err != nil {
				return nil, fmt.Errorf("no password for %s: %w\nPut it in WEIR_PASSWORD", f.User, err)
			}
		}
		api.LogIn(f.User, password)
	}
	return &session{std, api, f.JSON}, nil
}

func printJSON[T any](out io.Writer, values ...T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for _, value := range values {
		if err := encoder.Encode(value); err != nil {
			return err
		}
	}
	return nil
}

// result prints a command's one answer: as JSON, or as a line for people.
func (s *session) result(value any, line string) error {
	if s.json {
		return printJSON(s.out, value)
	}
	_, err := fmt.Fprintln(s.out, terminal.Line(line))
	return err
}

// streamProgress shows progress beside a stream of output, unless that fills the terminal itself.
func (s *session) streamProgress(doing string, total int) *terminal.Progress {
	if terminal.Is(s.out) {
		return terminal.StartProgress(io.Discard, doing, total)
	}
	return terminal.StartProgress(s.err, doing, total)
}

// open opens a file, or standard input for "-", and returns what errors should call it.
func (s *session) open(path string) (in io.ReadCloser, name string, err error) {
	if path != "-" {
		in, err = os.Open(path)
		return in, path, err
	}
	if terminal.Is(s.in) {
		fmt.Fprintln(s.err, "Reading from the terminal; end with Ctrl-D.")
	}
	return io.NopCloser(s.in), "standard input", nil
}

// confirmation is part of every destructive command.
type confirmation struct {
	Yes bool `short:"y" help:"Do not ask."`
}

// ask returns an error unless the user agrees to an act such as "purge 3 messages of orders".
func (s *session) ask(ctx context.Context, act string) error {
	agreed, err := terminal.Confirm(ctx, s.in, s.err, "This will "+act+". Go on?")
	switch {
	case errors.Is(err, terminal.ErrNone):
		return fmt.Errorf("this would %s, and %w\nAdd --yes to go on without being asked", act, err)
	case err == nil && !agreed:
		return errors.New("nothing was changed")
	}
	return err
}

// surviveClosedOutput turns a closed pipe into a write error, so that a command can still account for its messages.
func surviveClosedOutput() { signal.Ignore(syscall.SIGPIPE) }

// poll repeats a long poll until it finds something or wait has passed, since the API bounds each one.
func poll(wait units.Duration, once func(wait *units.Duration) (found bool, err error)) (bool, error) {
	// Well under the idle timeouts of common proxies.
	const longest = units.Duration(min(25*time.Second, schema.MaxWait))
	for {
		turn := min(wait, longest)
		found, err := once(&turn)
		if wait -= turn; found || err != nil || wait == 0 {
			return found, err
		}
	}
}

// counted writes "1 message" or "1,200 messages".
func counted[N int | int64](count N, noun string) string {
	return humanize.Comma(int64(count)) + " " + english.PluralWord(int(count), noun, "")
}

// target names a destination, or one of its subscriptions.
func target(destination, subscription string) string {
	if subscription == "" {
		return destination
	}
	return "subscription " + subscription + " of " + destination
}

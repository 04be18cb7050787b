package terminal

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"golang.org/x/term"
)

// ErrNone means that there is no terminal to ask on.
var ErrNone = errors.New("there is no terminal to ask on")

// Confirm asks a question on out, and reports whether the answer was yes. in must be a terminal.
func Confirm(ctx context.Context, in io.Reader, out io.Writer, question string) (bool, error) {
	if !Is(in) {
		return false, ErrNone
	}
	fmt.Fprintf(out, "%s [y/N] ", Line(question))
	answer, err := Await(ctx, func() (string, error) { return bufio.NewReader(in).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(out)
		return false, ctx.Err()
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", nil
}

// Password asks for a secret on the process's own terminal, since standard input may carry messages.
func Password(ctx context.Context, out io.Writer, prompt string) (string, error) {
	device := "/dev/tty"
	if runtime.GOOS == "windows" {
		device = "CONIN$"
	}
	tty, err := os.OpenFile(device, os.O_RDWR, 0)
	if err != nil {
		return "", ErrNone
	}
	defer func() { _ = tty.Close() }() // nothing was written
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", ErrNone
	}
	fmt.Fprint(out, Line(prompt))
	defer fmt.Fprintln(out)
	secret, err := Await(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	// An interrupted read would leave echo off.
	return string(secret), errors.Join(err, term.Restore(fd, state))
}

// Await returns the result of a read that cannot be cancelled, or gives it up when
// ctx ends. The read then lasts until the process exits.
func Await[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

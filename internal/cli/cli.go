// Package cli is the weir command: its flags, help and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run the broker."`
}

// streams are a command's standard input and outputs.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

// Main runs the command line, and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	std := &streams{os.Stdin, os.Stdout, os.Stderr}
	parser := kong.Must(&commands{}, kong.Name("weir"), kong.Description("Weir is a message broker for applications written for ActiveMQ."),
		kong.Configuration(loadConfig), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(std))
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(std.err, "weir: %v\nRun \"weir --help\" for usage.\n", err)
		return exitUsage
	}
	if err := command.Run(); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintf(std.err, "weir: %v\n", err)
		return exitFailed
	}
	return 0
}

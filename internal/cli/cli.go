// Package cli is the weir command: its flags, help and exit codes. Every command
// but serve works through the HTTP API.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/cli/terminal"
)

// The exit codes.
const (
	exitFailed    = 1
	exitUsage     = 2
	exitTooLittle = 3
)

// exitError ends the process with a code other than exitFailed.
type exitError struct {
	error
	code int
}

func tooLittle(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitTooLittle}
}

type commands struct {
	Client clientFlags `embed:"" group:"Flags of every client command"`

	Serve serveCommand `cmd:"" group:"The broker" help:"Run the broker."`

	Send    sendCommand    `cmd:"" group:"Messages" help:"Send a message, or each line of a file."`
	Receive receiveCommand `cmd:"" group:"Messages" help:"Print messages and consume them."`
	Browse  browseCommand  `cmd:"" group:"Messages" help:"Look at messages without consuming them."`
	Request requestCommand `cmd:"" group:"Messages" help:"Send a message and print the reply."`
	Listen  listenCommand  `cmd:"" group:"Messages" help:"Print the first destination that has a message ready."`

	Ls          lsCommand          `cmd:"" group:"Watching" help:"List destinations and their backlogs."`
	Stats       statsCommand       `cmd:"" group:"Watching" help:"Describe one destination."`
	Top         topCommand         `cmd:"" group:"Watching" help:"Watch the busiest destinations."`
	Connections connectionsCommand `cmd:"" group:"Watching" help:"List connected clients."`

	Retry      retryCommand      `cmd:"" group:"Repairs" help:"Send dead letters back where they came from."`
	Move       moveCommand       `cmd:"" group:"Repairs" help:"Move waiting messages to another destination."`
	Purge      purgeCommand      `cmd:"" group:"Repairs" help:"Remove waiting messages."`
	Replay     replayCommand     `cmd:"" group:"Repairs" help:"Send retained messages again."`
	Cancel     cancelCommand     `cmd:"" group:"Repairs" help:"Cancel delayed messages."`
	Rm         rmCommand         `cmd:"" group:"Repairs" help:"Delete a destination or a subscription."`
	Disconnect disconnectCommand `cmd:"" group:"Repairs" help:"Close a client's connection."`

	Apply  applyCommand  `cmd:"" group:"Definitions" help:"Make the destinations, settings and subscriptions of a file."`
	Export exportCommand `cmd:"" group:"Definitions" help:"Print the definitions in effect, as apply reads them."`

	Version    versionCommand    `cmd:"" group:"This program" help:"Print the version."`
	Completion completionCommand `cmd:"" group:"This program" help:"Print a shell's completion script."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:""`
}

const description = `Weir is a message broker for applications written for ActiveMQ.

  weir serve &
  weir send orders '{"id": 1, "amount": 250}'
  weir receive orders

Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 too little arrived in time.`

// BeforeReset keeps serve's variables from the other commands, for which kong would load WEIR_CONFIG too.
func (*commands) BeforeReset(parsed *kong.Context) error {
	if !isServe(parsed.Selected()) {
		for _, flag := range serveOf(parsed.Model).Flags {
			flag.Envs, flag.Tag.Envs = nil, nil
		}
	}
	return nil
}

// Validate keeps the clients' flags from serve, where they would do nothing, and refuses a destination with no name.
func (*commands) Validate(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if isServe(parsed.Selected()) && step.Flag != nil && isClientFlag(step.Flag) {
			return fmt.Errorf("serve has no flag --%s", step.Flag.Name)
		}
		if arg := step.Positional; arg != nil && isDestination(arg) && arg.Target.IsZero() {
			return fmt.Errorf("%s is empty; name a queue or a topic", arg.Summary())
		}
	}
	return nil
}

func isServe(command *kong.Node) bool { return command != nil && command.Name == "serve" }

func serveOf(app *kong.Application) *kong.Node {
	return app.Children[slices.IndexFunc(app.Children, isServe)]
}

func isDestination(value *kong.Value) bool { return value.Tag.Get("complete") == "destination" }

func isClientFlag(flag *kong.Flag) bool {
	return slices.Contains([]string{"server", "user", "json"}, flag.Name)
}

func printHelp(options kong.HelpOptions, parsed *kong.Context) error {
	for _, flag := range parsed.Model.Flags {
		flag.Hidden = isServe(parsed.Selected()) && isClientFlag(flag)
	}
	options.Compact = true
	return kong.DefaultHelpPrinter(options, parsed)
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
	forgetEmptyVariables()

	std := &streams{os.Stdin, os.Stdout, os.Stderr}
	var root commands
	parser := kong.Must(&root, kong.Name("weir"), kong.Description(description), kong.Help(printHelp), kong.Configuration(loadConfig),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(std, &root.Client),
		kong.BindToProvider(func() (*session, error) { return root.Client.session(ctx, std) }))
	command, err := parser.Parse(spellOut(args))
	if err != nil {
		return report(std.err, usageError(err))
	}
	return report(std.err, command.Run())
}

// forgetEmptyVariables makes an empty WEIR_* variable mean an unset one, as container tools leave them.
func forgetEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, "WEIR_") {
			_ = os.Unsetenv(name) // the name is valid
		}
	}
}

// spellOut accepts the forms that people try first.
func spellOut(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return append(slices.Clone(args[1:]), "--help")
	case args[0] == "--version":
		return append([]string{"version"}, args[1:]...)
	}
	return args
}

func usageError(err error) error {
	command := "weir"
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil && failure.Context.Selected() != nil {
		command = failure.Context.Selected().FullPath()
	}
	return exitError{fmt.Errorf("%w\nRun \"%s --help\" for usage", err, command), exitUsage}
}

func report(out io.Writer, err error) int {
	if err == nil {
		return 0
	}
	fmt.Fprintln(out, "weir:", terminal.Block(strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1)))
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailed
}

package cli

import (
	"context"
	"embed"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/cli/terminal"
)

//go:embed completions
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help adds to the command's help.
func (*completionCommand) Help() string {
	return `It completes commands, flags, and the names of the broker's destinations.

Examples:

  source <(weir completion bash)    # in ~/.bashrc
  source <(weir completion zsh)     # in ~/.zshrc, after compinit
  weir completion fish > ~/.config/fish/completions/weir.fish`
}

func (c *completionCommand) Run(std *streams) error {
	script, err := completionScripts.ReadFile("completions/weir." + c.Shell)
	if err == nil {
		_, err = std.out.Write(script)
	}
	return err
}

// completeCommand serves the scripts. It prints what the last word may become, and
// the shell offers files if that is nothing.
type completeCommand struct {
	Words []string `arg:""`
}

func (c *completeCommand) Run(ctx context.Context, std *streams, parsed *kong.Context, flags *clientFlags) error {
	word := c.Words[len(c.Words)-1]
	command, value, typed := locate(parsed.Model.Node, c.Words[:len(c.Words)-1])
	var candidates []string
	switch {
	case strings.HasPrefix(word, "-"):
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			if !isServe(command) || !isClientFlag(flag) {
				candidates = append(candidates, "--"+flag.Name)
			}
		}
	case value == nil:
		for _, child := range command.Leaves(true) {
			candidates = append(candidates, child.Name)
		}
	case value.Enum != "":
		candidates = value.EnumSlice()
	case isDestination(value):
		if server, given := typed["server"]; given {
			flags.Server = server
		}
		candidates = destinationNames(ctx, *flags, word)
	}
	for _, candidate := range candidates {
		if candidate != "" && strings.HasPrefix(candidate, word) {
			fmt.Fprintln(std.out, terminal.Line(candidate))
		}
	}
	return nil
}

// locate follows finished words to their command, and to the flag or argument that the next word is for, if any.
// It also returns the values given to flags.
func locate(command *kong.Node, words []string) (_ *kong.Node, next *kong.Value, typed map[string]string) {
	typed, position := map[string]string{}, 0
	for _, word := range words {
		name, value, joined := strings.Cut(word, "=")
		flags := slices.Concat(command.AllFlags(true)...)
		flag := slices.IndexFunc(flags, func(flag *kong.Flag) bool { return name == "--"+flag.Name || name == "-"+string(flag.Short) })
		child := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == word })
		switch {
		case next != nil:
			typed[next.Name], next = word, nil
		case flag >= 0 && (joined || flags[flag].IsBool()):
			typed[flags[flag].Name] = value
		case flag >= 0:
			next = flags[flag].Value
		case child >= 0:
			command = command.Children[child]
		case position < len(command.Positional) && !command.Positional[position].IsCumulative():
			position++
		}
	}
	if next == nil && position < len(command.Positional) {
		next = command.Positional[position]
	}
	return command, next, typed
}

// destinationNames never prompts, complains or keeps the shell waiting.
func destinationNames(ctx context.Context, flags clientFlags, word string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if os.Getenv("WEIR_PASSWORD") == "" {
		flags.User = ""
	}
	s, err := flags.session(ctx, &streams{err: io.Discard})
	if err != nil {
		return nil
	}
	all, _ := destinationFilter{}.list(ctx, s.api)
	for _, d := range all {
		if strings.Contains(word, ":") || !strings.HasPrefix(d.Name, word) || word == "" && d.Kind != "queue" {
			names = append(names, d.Destination)
		} else {
			names = append(names, d.Name)
		}
	}
	return slices.Compact(names)
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/cli/definitions"
	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
)

type applyCommand struct {
	File   string `arg:"" help:"A YAML file of definitions, or - for standard input."`
	DryRun bool   `help:"Only show the difference."`
}

// Help adds to the command's help.
func (*applyCommand) Help() string {
	return `It applies the whole file or none of it, and deletes nothing. Applying twice changes nothing. A file looks like this:

  queues:
    - name: orders
      max_attempts: 6
    - name: audit.>
      retention: 30d
  topics:
    - name: sales
      subscriptions:
        - name: large
          where: amount > 1000

Examples:

  weir apply weir.yaml --dry-run
  weir apply weir.yaml`
}

func (c *applyCommand) Run(ctx context.Context, s *session) error {
	in, name, err := s.open(c.File)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // only read from
	const unchanged = "%w\nNothing was changed"
	file, err := terminal.Await(ctx, func() (*definitions.File, error) { return definitions.Read(name, in) })
	if err != nil {
		return fmt.Errorf(unchanged, err)
	}
	var applied schema.Applied
	err = s.api.Post(ctx, "/v1/definitions"+apiclient.Query("dry_run", strconv.FormatBool(c.DryRun)), file.Definitions, &applied)
	if refusal, ok := errors.AsType[*apiclient.Refusal](err); ok && refusal.Code == schema.CodeInvalid {
		return fmt.Errorf(unchanged, cmp.Or(file.Locate(refusal.Errors), err))
	} else if err != nil {
		return err
	}
	if s.json {
		return printJSON(s.out, applied.Changes...)
	}
	_, err = fmt.Fprintln(s.out, c.describe(applied.Changes))
	return err
}

func (c *applyCommand) describe(changes []schema.Change) string {
	var lines []string
	for _, change := range changes {
		mark := "~ "
		if change.Created {
			mark = "+ "
		}
		lines = append(lines, mark+terminal.Line(target(change.Destination, change.Subscription)))
		for _, field := range change.Fields {
			value := cmp.Or(field.After, "(not set)")
			if !change.Created || field.Before != "" {
				value = cmp.Or(field.Before, "(not set)") + " -> " + value
			}
			lines = append(lines, "    "+terminal.Line(field.Name+": "+value))
		}
	}
	summary := "Made " + counted(len(changes), "change") + "."
	if len(changes) == 0 {
		summary = "No changes."
	} else if c.DryRun {
		summary = "Would make " + counted(len(changes), "change") + "."
	}
	return strings.Join(append(lines, summary), "\n")
}

type exportCommand struct{}

// Help adds to the command's help.
func (*exportCommand) Help() string {
	return `It holds no messages, and leaves out the durable subscriptions that JMS clients make for themselves.

Examples:

  weir export > weir.yaml
  weir export | weir apply - --server http://127.0.0.1:9161`
}

func (*exportCommand) Run(ctx context.Context, s *session) error {
	var all schema.Definitions
	if err := s.api.Get(ctx, "/v1/definitions", &all); err != nil {
		return err
	}
	if s.json {
		return printJSON(s.out, all)
	}
	return definitions.Write(s.out, all)
}

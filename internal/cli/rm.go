package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/door/api/schema"
)

type rmCommand struct {
	Destination  string  `arg:"" name:"dest" complete:"destination" help:"A queue, a topic, or a pattern of them."`
	Subscription *string `placeholder:"NAME" help:"Delete only this subscription of the topic."`
	DryRun       bool    `help:"Only say what would be deleted."`
	confirmation
}

// Help adds to the command's help.
func (*rmCommand) Help() string {
	return `A destination goes with its waiting and its retained messages, and nothing brings them back.

Examples:

  weir rm orders.test
  weir rm topic://sales --subscription audit --yes`
}

// Validate refuses the empty name that a script's unset variable gives, which would delete the whole topic.
func (c *rmCommand) Validate() error {
	if c.Subscription != nil && *c.Subscription == "" {
		return errors.New("--subscription is empty; leave it out to delete the whole topic")
	}
	return nil
}

func (c *rmCommand) Run(ctx context.Context, s *session) error {
	var deleted schema.Deleted
	call := func(dryRun bool) (string, error) {
		query := apiclient.Query("subscription", valueOf(c.Subscription), "dry_run", strconv.FormatBool(dryRun))
		err := s.api.Call(ctx, http.MethodDelete, schema.Path(c.Destination)+query, nil, &deleted)
		names := strings.Join(deleted.Destinations, ", ")
		if names == "" {
			names = c.Destination
		}
		return fmt.Sprintf("%s, with %s", target(names, deleted.Subscription), counted(deleted.Messages, "message")), err
	}
	if c.DryRun || !c.Yes {
		what, err := call(true)
		if err != nil {
			return err
		}
		if c.DryRun {
			return s.result(deleted, "Would delete "+what+".")
		}
		if err := s.ask(ctx, "delete "+what); err != nil {
			return err
		}
	}
	what, err := call(false)
	if err != nil {
		return err
	}
	return s.result(deleted, "Deleted "+what+".")
}

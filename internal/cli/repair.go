package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
)

type repairFlags struct {
	selectionFlags
	DryRun bool `help:"Only count."`
	confirmation
}

type subscriptionFlag struct {
	Subscription string `placeholder:"NAME" help:"The topic's subscription to act on."`
}

// repair is one run of a repair command.
type repair struct {
	// verb is also the API's name for it.
	verb, doing, done      string
	from, subscription, to string
}

func (r repair) describe(count int) string {
	text := counted(count, "message") + " of " + target(r.from, r.subscription)
	if r.to != "" {
		text += " to " + r.to
	}
	return text
}

func (f *repairFlags) run(ctx context.Context, s *session, r repair) error {
	request := schema.Repair{
		Subscription: r.subscription, To: r.to, Where: valueOf(f.Where), IDs: f.ID, Since: time.Time(f.Since), Until: time.Time(f.Until), Limit: valueOf(f.Limit),
	}
	call := func(doing string, dryRun bool) (schema.Repaired, error) {
		progress := terminal.StartProgress(s.err, doing, request.Limit)
		defer progress.Stop()
		request.DryRun = dryRun
		return s.api.Repair(ctx, schema.Path(r.from)+"/"+r.verb, request, progress.Set)
	}
	if f.DryRun || !f.Yes {
		result, err := call("Counting", true)
		switch {
		case err != nil:
			return err
		case f.DryRun:
			return reportRepair(s, "Would "+r.verb+" "+r.describe(result.Count), result)
		case result.Count == 0:
			return reportRepair(s, r.done+" "+r.describe(0), result)
		}
		if err := s.ask(ctx, r.verb+" "+r.describe(result.Count)); err != nil {
			return err
		}
		// More may have arrived while the question was open.
		request.Limit = result.Count
	}
	result, err := call(r.doing, false)
	if err != nil && (result.Count > 0 || ctx.Err() != nil) {
		return fmt.Errorf("%w\n%s at least %s before that; see what is left with --dry-run", err, r.done, r.describe(result.Count))
	} else if err != nil {
		return err
	}
	return reportRepair(s, r.done+" "+r.describe(result.Count), result)
}

func reportRepair(s *session, summary string, result schema.Repaired) error {
	if result.InFlight > 0 {
		summary += fmt.Sprintf(", leaving %s in flight", counted(result.InFlight, "message"))
	}
	if err := s.result(result, summary+"."); err != nil || result.Refused == 0 {
		return err
	}
	return fmt.Errorf("%s could not be sent, and stayed in place; the first because %s", counted(result.Refused, "message"), result.Refusal)
}

type retryCommand struct {
	Destination string `arg:"" name:"dest" complete:"destination" help:"A dead-letter queue, or the destination whose dead letters are meant."`
	subscriptionFlag
	repairFlags
}

// Help adds to the command's help.
func (*retryCommand) Help() string {
	return `Examples:

  weir retry orders
  weir retry ActiveMQ.DLQ --where "JMSType = 'refund'" --yes`
}

func (c *retryCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, repair{"retry", "Retrying", "Retried", c.Destination, c.Subscription, ""})
}

type moveCommand struct {
	From string `arg:"" complete:"destination" help:"A queue, or a topic with --subscription."`
	To   string `arg:"" complete:"destination" help:"Where they go."`
	subscriptionFlag
	repairFlags
}

// Help adds to the command's help.
func (*moveCommand) Help() string {
	return `Each message leaves and arrives in one commit.

Examples:

  weir move orders review --where 'amount > 1000'
  weir move topic://sales parked --subscription audit --limit 500 --yes`
}

func (c *moveCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, repair{"move", "Moving", "Moved", c.From, c.Subscription, c.To})
}

type purgeCommand struct {
	Destination string `arg:"" name:"dest" complete:"destination" help:"A queue, or a topic with --subscription."`
	subscriptionFlag
	repairFlags
}

// Help adds to the command's help.
func (*purgeCommand) Help() string {
	return `Messages in flight and delayed ones stay. While purged messages are retained, "weir replay" can send them again.

Examples:

  weir purge orders --where "region = 'test'" --dry-run
  weir purge orders --until 7d --yes`
}

func (c *purgeCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, repair{"purge", "Purging", "Purged", c.Destination, c.Subscription, ""})
}

type replayCommand struct {
	Destination string `arg:"" name:"dest" complete:"destination" help:"Whose retained messages to send."`
	To          string `arg:"" optional:"" complete:"destination" help:"Where they go, if not to the same place."`
	subscriptionFlag
	repairFlags
}

// Help adds to the command's help.
func (*replayCommand) Help() string {
	return `Each copy is a new message. With --subscription, it replays what that one had, and to it alone.

Examples:

  weir replay orders --since 2h
  weir replay orders orders.test --where 'customer = 17' --yes`
}

func (c *replayCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, repair{"replay", "Replaying", "Replayed", c.Destination, c.Subscription, c.To})
}

type cancelCommand struct {
	Destination string `arg:"" name:"dest" complete:"destination" help:"Where the delayed messages would go."`
	repairFlags
}

// Help adds to the command's help.
func (*cancelCommand) Help() string {
	return `"weir browse --delayed" lists what can be cancelled.

Examples:

  weir cancel reminders --id 42
  weir cancel reminders --where "customer = 'acme'" --yes`
}

func (c *cancelCommand) Run(ctx context.Context, s *session) error {
	return c.run(ctx, s, repair{"cancel", "Cancelling", "Cancelled", c.Destination, "", ""})
}

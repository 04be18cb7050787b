package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

type sendCommand struct {
	outgoingFlags
	ReplyTo string `placeholder:"DEST" complete:"destination" help:"Where a reply should go."`
	Lines   bool   `help:"Send each line that is not blank as a message, in order."`
}

// Help adds to the command's help.
func (*sendCommand) Help() string {
	return `It prints each message's id once the broker has the message safe.

Examples:

  weir send orders '{"id": 1, "amount": 250}'
  weir send orders --map --type order -p region=eu -p rush:boolean=true '{"id": 1}'
  weir send topic://prices --file prices.xml --ttl 1m
  weir send reminders --delay 2h 'call back'
  tail -f events.log | weir send events --lines`
}

// Validate implements kong's check of a command.
func (c *sendCommand) Validate() error { return c.check() }

func (c *sendCommand) Run(ctx context.Context, s *session) error {
	surviveClosedOutput()
	if c.Lines {
		return c.sendLines(ctx, s)
	}
	m, err := c.message(ctx, s)
	if err != nil {
		return err
	}
	m.ReplyTo = c.ReplyTo
	var sent schema.Sent
	// A send that has begun is seen to its end, so that its outcome is known.
	err = s.api.Send(context.WithoutCancel(ctx), schema.Path(c.Destination)+"/send", m, &sent)
	if errors.Is(err, apiclient.ErrOutcomeUnknown) {
		return fmt.Errorf("%w\nThe message may or may not have been sent; look with \"weir browse\" before sending it again", err)
	} else if err != nil {
		return err
	}
	if err := s.result(sent, sent.ID); err != nil {
		return fmt.Errorf("the message was sent, as %s: %w", sent.ID, err)
	}
	return nil
}

type requestCommand struct {
	outgoingFlags
	Wait units.Duration `default:"5s" placeholder:"D" help:"How long to wait for the reply, up to 5m (default: ${default})."`
	rawFlag
}

// Help adds to the command's help.
func (*requestCommand) Help() string {
	return `The message names a temporary queue to reply to. The exit code is 3 if no reply comes in time.

Examples:

  weir request quotes '{"symbol": "ACME"}'
  weir request reports --file query.xml --wait 1m --ttl 1m --json`
}

// Validate implements kong's check of a command.
func (c *requestCommand) Validate() error {
	if time.Duration(c.Wait) > schema.MaxWait {
		return fmt.Errorf("--wait must be at most %v", units.Duration(schema.MaxWait))
	}
	return c.check()
}

func (c *requestCommand) Run(ctx context.Context, s *session) error {
	m, err := c.message(ctx, s)
	if err != nil {
		return err
	}
	var reply string
	err = s.api.Post(ctx, schema.Path(c.Destination)+"/request", schema.Request{Outgoing: m, Wait: &c.Wait, Exact: !s.json}, &reply)
	if refusal, ok := errors.AsType[*apiclient.Refusal](err); ok && refusal.Code == schema.CodeNoReply {
		return tooLittle("the request was sent, and no reply came in %v\nSee whether %s has a consumer with \"weir stats\", or raise --wait", c.Wait, c.Destination)
	} else if err != nil {
		return err
	}
	text, _, err := c.format(s).appendMessage(nil, gjson.Parse(reply))
	if err == nil {
		_, err = s.out.Write(text)
	}
	return err
}

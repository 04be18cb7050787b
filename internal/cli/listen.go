package cli

import (
	"context"
	"strings"

	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

type listenCommand struct {
	Destinations []string       `arg:"" name:"dest" complete:"destination" help:"Queues, or topics with --subscription. The first in this order wins."`
	Subscription string         `placeholder:"NAME" help:"The subscription to watch on each topic. Beside it, write queues as queue://NAME."`
	Wait         units.Duration `default:"5s" placeholder:"D" help:"How long to wait, or forever (default: ${default})."`
}

// Help adds to the command's help.
func (*listenCommand) Help() string {
	return `It consumes nothing. The exit code is 3 if no message is ready in time.

Examples:

  weir listen urgent orders --wait 1m
  weir receive "$(weir listen urgent orders --wait forever)"`
}

func (c *listenCommand) Run(ctx context.Context, s *session) error {
	var request schema.Listen
	for _, name := range c.Destinations {
		request.Targets = append(request.Targets, schema.Target{Destination: name})
		if !strings.HasPrefix(name, "queue://") && !strings.HasPrefix(name, "/queue/") {
			request.Targets[len(request.Targets)-1].Subscription = c.Subscription
		}
	}
	var heard schema.Heard
	found, err := poll(c.Wait, func(wait *units.Duration) (bool, error) {
		request.Wait = wait
		err := s.api.Post(ctx, "/v1/listen", request, &heard)
		return heard.Ready != nil && uint(heard.Index) < uint(len(c.Destinations)), err
	})
	if err != nil {
		return err
	}
	if !found {
		return tooLittle("no message was ready in %v", c.Wait)
	}
	return s.result(heard.Ready, c.Destinations[heard.Index])
}

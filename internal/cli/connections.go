package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
)

type connectionsCommand struct{}

// Help adds to the command's help.
func (*connectionsCommand) Help() string {
	return `HOLDING counts the messages that a client has not settled. A stalled client is not reading what it was sent.

Examples:

  weir connections
  weir connections --json | jq 'select(.stalled)'`
}

func (*connectionsCommand) Run(ctx context.Context, s *session) error {
	var list schema.Connections
	if err := s.api.Get(ctx, "/v1/connections", &list); err != nil {
		return err
	}
	if s.json {
		return printJSON(s.out, list.Connections...)
	}
	table := terminal.NewTable(s.out, "ID", "PROTOCOL", "ADDRESS", "USER", "CLIENT", "AGE", "SENT", "RECEIVED", "HOLDING", "STATE", "CONSUMES")
	for _, c := range list.Connections {
		var sources []string
		for _, consumer := range c.Consumers {
			sources = append(sources, consumer.Destination)
		}
		slices.Sort(sources)
		state := "open"
		if c.Stalled {
			state = "stalled"
		}
		table.Row(c.ID, c.Protocol, c.Address, c.User, c.ClientID, age(time.Since(c.Since)), c.Sent, c.Received, holding(c), state, strings.Join(slices.Compact(sources), ","))
	}
	return table.Flush()
}

func holding(c schema.Connection) (count int) {
	for _, consumer := range c.Consumers {
		count += consumer.Holding
	}
	return count
}

type disconnectCommand struct {
	ID string `arg:"" help:"A connection's id, from \"weir connections\"."`
	confirmation
}

// Help adds to the command's help.
func (*disconnectCommand) Help() string {
	return `The messages that it holds go to other consumers. The client may connect again.

Examples:

  weir disconnect 17`
}

func (c *disconnectCommand) Run(ctx context.Context, s *session) error {
	var list schema.Connections
	if err := s.api.Get(ctx, "/v1/connections", &list); err != nil {
		return err
	}
	i := slices.IndexFunc(list.Connections, func(other schema.Connection) bool { return other.ID == c.ID })
	if i < 0 {
		return fmt.Errorf("there is no connection %q\nList them with \"weir connections\"", c.ID)
	}
	connection := list.Connections[i]
	what := fmt.Sprintf("connection %s (%s), holding %s", c.ID, strings.TrimSpace(connection.Protocol+" "+connection.Address), counted(holding(connection), "message"))
	if !c.Yes {
		if err := s.ask(ctx, "close "+what); err != nil {
			return err
		}
	}
	if err := s.api.Call(ctx, http.MethodDelete, "/v1/connections/"+url.PathEscape(c.ID), nil, nil); err != nil {
		return err
	}
	return s.result(connection, "Closed "+what+".")
}

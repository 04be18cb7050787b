package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
)

const pageSize = 1000

type browseCommand struct {
	Destination  string `arg:"" name:"dest" complete:"destination" help:"A queue, or a topic with --subscription."`
	Subscription string `xor:"source" placeholder:"NAME" help:"The topic's subscription to look at."`
	Delayed      bool   `xor:"source" help:"Look at the messages that wait for their time."`
	selectionFlags
	Full bool `help:"On a terminal, do not shorten long bodies."`
}

// Help adds to the command's help.
func (*browseCommand) Help() string {
	return `It lists every waiting message, in the order of delivery. --json shows all their headers and properties.

Examples:

  weir browse orders --limit 20
  weir browse orders --where "JMSType = 'refund' AND amount > 100" --json
  weir browse ActiveMQ.DLQ --since 2h
  weir browse reminders --delayed`
}

func (c *browseCommand) Run(ctx context.Context, s *session) error {
	path, timeField, timeHeading := "/messages", "enqueued_at", "SENT"
	if c.Delayed {
		path, timeField, timeHeading = "/delayed", "due_at", "DUE"
	}
	table := terminal.NewTable(s.out, "ID", "STATE", timeHeading, "PRIORITY", "ATTEMPTS", "TYPE", "BODY")
	progress := s.streamProgress("Browsing", 0)
	defer progress.Stop()
	limit, seen := math.MaxInt, 0
	if c.Limit != nil {
		limit = *c.Limit
	}
	for cursor, more := "", true; more && seen < limit; more = cursor != "" {
		var page string
		query := apiclient.Query("subscription", c.Subscription, "where", valueOf(c.Where), "ids", strings.Join(c.ID, ","), "since", c.Since.String(),
			"until", c.Until.String(), "limit", strconv.Itoa(min(limit-seen, pageSize)), "cursor", cursor, "exact", strconv.FormatBool(!s.json))
		if err := s.api.Get(ctx, schema.Path(c.Destination)+path+query, &page); err != nil {
			return err
		}
		messages := gjson.Get(page, "messages").Array()
		if err := c.print(s, table, timeField, messages); err != nil {
			return err
		}
		cursor, seen = gjson.Get(page, "next").Str, seen+len(messages)
		progress.Set(seen)
	}
	if seen == 0 && !s.json {
		fmt.Fprintln(s.err, "No messages.")
	}
	return nil
}

func (c *browseCommand) print(s *session, table *terminal.Table, timeField string, messages []gjson.Result) (err error) {
	if len(messages) == 0 {
		return nil
	}
	format := rawFlag{}.format(s)
	if s.json {
		var lines []byte
		for _, m := range messages {
			if lines, _, err = format.appendMessage(lines, m); err != nil {
				return err
			}
		}
		_, err = s.out.Write(lines)
		return err
	}
	const otherColumns, narrowest = 66, 30
	columns, _ := terminal.Size(s.out)
	for _, m := range messages {
		body, _, err := appendPlainBody(nil, m)
		if err != nil {
			return err
		}
		text := string(body)
		if format.toTerminal && !c.Full {
			text = terminal.Shorten(text, max(columns-otherColumns, narrowest))
		}
		table.Row(m.Get("id"), m.Get("state"), m.Get(timeField).Time().UTC().Format(time.RFC3339), m.Get("priority"), m.Get("attempts"), m.Get("type"), text)
	}
	return table.Flush()
}

package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/broker"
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
	path, list := "/messages", listing{session: s, full: c.Full, when: column{"SENT", "enqueued_at"}}
	if c.Delayed {
		path, list.when = "/delayed", column{"DUE", "due_at"}
	}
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
		if err := list.print(messages); err != nil {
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

// column is a heading, and the path to its value in a schema.Message.
type column struct{ heading, path string }

var reasonColumn = column{"REASON", "properties." + broker.PropertyFailureCause}

// listing prints pages of messages.
type listing struct {
	*session
	full    bool
	when    column
	details [2]column
	table   *terminal.Table
}

// begin chooses the columns by the first message. Of dead letters, people ask where from and why.
func (l *listing) begin(first gjson.Result) {
	l.details = [2]column{{"PRIORITY", "priority"}, {"ATTEMPTS", "attempts"}}
	if first.Get(reasonColumn.path).Exists() {
		l.details = [2]column{{"FROM", "original_destination"}, reasonColumn}
	}
	l.table = terminal.NewTable(l.out, "ID", "STATE", l.when.heading, l.details[0].heading, l.details[1].heading, "TYPE", "BODY")
}

func (l *listing) print(messages []gjson.Result) (err error) {
	if len(messages) == 0 {
		return nil
	}
	format := rawFlag{}.format(l.session)
	if l.json {
		var lines []byte
		for _, m := range messages {
			if lines, _, err = format.appendMessage(lines, m); err != nil {
				return err
			}
		}
		_, err = l.out.Write(lines)
		return err
	}
	if l.table == nil {
		l.begin(messages[0])
	}
	const otherColumns, narrowest = 66, 30
	columns, _ := terminal.Size(l.out)
	for _, m := range messages {
		body, _, err := appendPlainBody(nil, m)
		if err != nil {
			return err
		}
		text, detail := string(body), m.Get(l.details[1].path).String()
		if format.toTerminal && !l.full {
			detail = terminal.Shorten(detail, 2*narrowest)
			text = terminal.Shorten(text, max(columns-otherColumns, narrowest))
		}
		l.table.Row(m.Get("id"), m.Get("state"), m.Get(l.when.path).Time().UTC().Format(time.RFC3339), m.Get(l.details[0].path), detail, m.Get("type"), text)
	}
	return l.table.Flush()
}

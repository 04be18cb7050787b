package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/cli/apiclient"
	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

// destinationFilter chooses destinations, for ls and top.
type destinationFilter struct {
	Pattern string `arg:"" optional:"" complete:"destination" help:"Only names that match, such as 'orders.>'."`
	Kind    string `enum:",queue,topic" default:"" placeholder:"KIND" help:"Only those of a kind: queue or topic."`
	Search  string `placeholder:"TEXT" help:"Only names that contain this."`
}

func (f destinationFilter) list(ctx context.Context, api *apiclient.Client) (all []schema.Stats, err error) {
	for cursor, more := "", true; more; more = cursor != "" {
		var page schema.Destinations
		query := apiclient.Query("match", f.Pattern, "kind", f.Kind, "search", f.Search, "limit", strconv.Itoa(pageSize), "cursor", cursor)
		if err := api.Get(ctx, "/v1/destinations"+query, &page); err != nil {
			return nil, err
		}
		all, cursor = append(all, page.Destinations...), page.Next
	}
	return all, nil
}

func backlogHeadings(first string, more ...any) []any {
	return append([]any{first, "READY", "IN_FLIGHT", "DELAYED", "CONSUMERS", "OLDEST"}, more...)
}

func backlogRow(name string, b schema.Backlog, more ...any) []any {
	return append([]any{name, b.Ready, b.InFlight, b.Delayed, b.Consumers, oldest(b)}, more...)
}

func oldest(b schema.Backlog) string {
	if b.OldestAgeMS == 0 {
		return ""
	}
	return age(time.Duration(b.OldestAgeMS) * time.Millisecond)
}

// age rounds a length of time to what a glance needs.
func age(d time.Duration) string {
	unit := time.Second
	if d > 24*time.Hour {
		unit = time.Hour
	} else if d > time.Hour {
		unit = time.Minute
	}
	return units.Duration(max(d, 0).Truncate(unit)).String()
}

type lsCommand struct{ destinationFilter }

// Help adds to the command's help.
func (*lsCommand) Help() string {
	return `Examples:

  weir ls
  weir ls 'orders.>' --kind queue
  weir ls --json | jq -r 'select(.oldest_age_ms > 60000) | .destination'`
}

func (c *lsCommand) Run(ctx context.Context, s *session) error {
	all, err := c.list(ctx, s.api)
	if err != nil {
		return err
	}
	if s.json {
		return printJSON(s.out, all...)
	}
	table := terminal.NewTable(s.out, backlogHeadings("DESTINATION")...)
	for _, d := range all {
		table.Row(backlogRow(d.Destination, d.Backlog)...)
	}
	return table.Flush()
}

type statsCommand struct {
	Destination  string `arg:"" name:"dest" complete:"destination" help:"A queue or a topic."`
	Subscription string `placeholder:"NAME" help:"Describe only this subscription of the topic."`
}

// Help adds to the command's help.
func (*statsCommand) Help() string {
	return `It shows the backlog, by type and by subscription, the totals since the broker started, and the settings in effect.

Examples:

  weir stats orders
  weir stats topic://sales --subscription audit --json`
}

func (c *statsCommand) Run(ctx context.Context, s *session) error {
	var d schema.Stats
	if err := s.api.Get(ctx, schema.Path(c.Destination)+apiclient.Query("subscription", c.Subscription), &d); err != nil {
		return err
	}
	if s.json {
		return printJSON(s.out, d)
	}
	table := terminal.NewTable(s.out, "Destination", target(d.Destination, d.Subscription))
	table.Row("Ready", d.Ready)
	table.Row("In flight", d.InFlight)
	table.Row("Delayed", d.Delayed)
	table.Row("Consumers", d.Consumers)
	table.Row("Oldest", oldest(d.Backlog))
	table.Row("Since start", fmt.Sprintf("%d enqueued, %d done, %d expired, %d dead, %d removed", d.Totals.Enqueued, d.Totals.Done, d.Totals.Expired, d.Totals.Dead, d.Totals.Removed))
	settings, err := json.Marshal(d.Settings)
	if err != nil {
		return err
	}
	for name, value := range gjson.ParseBytes(settings).ForEach {
		table.Row(name, value)
	}
	if len(d.ByType) > 0 {
		table.Section("TYPE", "WAITING")
	}
	for _, name := range slices.Sorted(maps.Keys(d.ByType)) {
		table.Row(cmp.Or(name, "(none)"), d.ByType[name])
	}
	if len(d.Subscriptions) > 0 {
		table.Section(backlogHeadings("SUBSCRIPTION", "WHERE")...)
	}
	for _, sub := range d.Subscriptions {
		table.Row(backlogRow(cmp.Or(sub.Name, "(unnamed)"), sub.Backlog, sub.Where)...)
	}
	return table.Flush()
}

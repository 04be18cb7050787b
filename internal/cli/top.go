package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

type topCommand struct {
	destinationFilter
	Interval units.Duration `default:"1s" placeholder:"D" help:"Time between views (default: ${default})."`
	Count    *uint          `short:"n" placeholder:"N" help:"How many views to show; 0 for no end (default: 0 on a terminal, or else 1)."`
	Sort     string         `enum:"rate,ready,oldest,name" default:"rate" help:"Order by rate, ready, oldest or name."`
}

// Help adds to the command's help.
func (*topCommand) Help() string {
	return `Rates are messages a second over the last interval. Ctrl-C ends it.

Examples:

  weir top
  weir top 'orders.>' --sort oldest
  weir top --json --interval 10s --count 0 >> load.jsonl`
}

// Validate implements kong's check of a command.
func (c *topCommand) Validate() error {
	if time.Duration(c.Interval) < 100*time.Millisecond {
		return errors.New("--interval must be at least 100ms")
	}
	return nil
}

// activity is a destination's state, and its rates since the view before.
type activity struct {
	schema.Stats
	At  time.Time `json:"at"`
	In  float64   `json:"in_per_second"`
	Out float64   `json:"out_per_second"`
}

func (c *topCommand) Run(ctx context.Context, s *session) error {
	if err := c.watch(ctx, s); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (c *topCommand) watch(ctx context.Context, s *session) error {
	live := terminal.Is(s.out) && !s.json
	views := valueOf(c.Count)
	if c.Count == nil && !terminal.Is(s.out) {
		views = 1
	}
	var before map[string]schema.Totals
	var then time.Time
	for round, ticks := uint(0), time.Tick(time.Duration(c.Interval)); ; round++ {
		all, err := c.list(ctx, s.api)
		if err != nil {
			return err
		}
		now := time.Now()
		rows, totals := make([]activity, len(all)), map[string]schema.Totals{}
		for i, d := range all {
			rows[i], totals[d.Destination] = activity{Stats: d, At: now.UTC()}, d.Totals
			if old := before[d.Destination]; round > 0 {
				rows[i].In, rows[i].Out = rate(old.Enqueued, d.Totals.Enqueued, now.Sub(then)), rate(old.Done, d.Totals.Done, now.Sub(then))
			}
		}
		// The first round has no rates yet. A person would still rather see it than wait.
		if round > 0 || live {
			if err := c.show(ctx, s, rows, live); err != nil || views > 0 && round == views {
				return err
			}
		}
		before, then = totals, now
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}

// rate is 0 across a restart of the broker, which resets its totals.
func rate(before, after uint64, elapsed time.Duration) float64 {
	return math.Round(float64(after-min(before, after))/elapsed.Seconds()*10) / 10
}

func (c *topCommand) compare(a, b activity) int {
	switch c.Sort {
	case "rate":
		return cmp.Or(cmp.Compare(b.In+b.Out, a.In+a.Out), cmp.Compare(b.Ready, a.Ready))
	case "ready":
		return cmp.Compare(b.Ready, a.Ready)
	case "oldest":
		return cmp.Compare(b.OldestAgeMS, a.OldestAgeMS)
	}
	return 0 // the broker lists them by name
}

func (c *topCommand) show(ctx context.Context, s *session, rows []activity, live bool) error {
	slices.SortStableFunc(rows, c.compare)
	if s.json {
		return printJSON(s.out, rows...)
	}
	var broker schema.Overview
	if err := s.api.Get(ctx, "/v1/overview", &broker); err != nil {
		return err
	}
	var view bytes.Buffer
	shown := len(rows)
	if live {
		const clearScreen, otherLines = "\x1b[H\x1b[2J", 6
		view.WriteString(clearScreen)
		if _, height := terminal.Size(s.out); height > otherLines {
			shown = min(shown, height-otherLines)
		}
	}
	fmt.Fprintf(&view, "%s: up %s, %s, %s, %v of disk free\n", terminal.Line(broker.Name), age(time.Since(broker.StartedAt)),
		counted(broker.Connections, "connection"), counted(broker.Destinations, "destination"), units.Size(broker.DiskFreeBytes))
	if broker.DiskFull {
		fmt.Fprintln(&view, "THE DISK IS FULL: sends are refused until there is room.")
	}
	table := terminal.NewTable(&view)
	table.Section(backlogHeadings("DESTINATION", "IN/S", "OUT/S")...)
	for _, row := range rows[:shown] {
		table.Row(backlogRow(row.Destination, row.Backlog, row.In, row.Out)...)
	}
	if shown < len(rows) {
		table.Row(fmt.Sprintf("and %d more", len(rows)-shown))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := view.WriteTo(s.out)
	return err
}

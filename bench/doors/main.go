// Command doors times each way into Weir, and prints a Markdown table. It needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/weirmq/weir/internal/units"
)

const (
	baseline    = "openwire"
	commandLine = "cli"
	// patience is how long a case may overrun before it counts as hung.
	patience = time.Minute
	// longestLine keeps the command line's input files to a sensible size.
	longestLine = 4 << 10
)

type options struct {
	Doors   []string     `default:"${doors}" enum:"${doors}" help:"The doors to time."`
	Sizes   []units.Size `default:"100,1KiB,1MiB" help:"The sizes of body. The door cli leaves out those above 4KiB."`
	Rounds  int          `default:"3" help:"How often each case runs."`
	Seconds float64      `default:"2" help:"How long each case sends."`
	Lines   int          `default:"100000" help:"How many lines the door cli moves."`
	Weir    string       `type:"existingfile" help:"A binary to time, instead of building one."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Rounds < 1 || o.Seconds <= 0 || o.Lines < 1 {
		return errors.New("--rounds, --seconds and --lines must be above 0")
	}
	if slices.ContainsFunc(o.Sizes, func(size units.Size) bool { return size < stampSize || size > 64<<20 }) {
		return fmt.Errorf("--sizes must be from %d bytes to 64MiB", stampSize)
	}
	return nil
}

// row names a line of the table.
type row struct {
	name string
	size int
}

// sample is one timing: messages a second, and the broker's CPU microseconds for each.
type sample struct{ rate, cpu float64 }

func main() {
	var o options
	parser := kong.Parse(&o, kong.Name("doors"), kong.Vars{"doors": "openwire,amqp,stomp,websocket,http,cli"})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout)
	stop()
	parser.FatalIfErrorf(err)
}

func (o *options) run(ctx context.Context, out io.Writer) (err error) {
	if o.Weir == "" {
		dir, failure := os.MkdirTemp("", "weir-doors-")
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		o.Weir = filepath.Join(dir, "weir")
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", o.Weir, "github.com/weirmq/weir/cmd/weir")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return fmt.Errorf("build weir: %w", err)
		}
	}
	var rows []row
	samples := map[row][]sample{}
	// Every second round runs backwards, so that a drift in the machine favours no door.
	order := slices.Clone(o.Doors)
	for round := range o.Rounds {
		for _, size := range o.Sizes {
			for _, door := range order {
				err := o.runCase(ctx, door, int(size), func(name string, s sample) {
					r := row{name, int(size)}
					if samples[r] == nil {
						rows = append(rows, r)
					}
					samples[r] = append(samples[r], s)
					fmt.Fprintf(os.Stderr, "round %d: %s, %d B: %.0f/s, %.1f µs\n", round+1, name, size, s.rate, s.cpu)
				})
				if err != nil {
					return fmt.Errorf("%s with %d bytes: %w", door, size, err)
				}
			}
		}
		slices.Reverse(order)
	}
	printTable(out, rows, samples)
	return nil
}

// runCase times one door on a fresh broker.
func (o *options) runCase(ctx context.Context, door string, size int, record func(string, sample)) (err error) {
	if door == commandLine && size > longestLine {
		return nil
	}
	length := time.Duration(o.Seconds * float64(time.Second))
	ctx, cancel := context.WithTimeout(ctx, length+patience)
	defer cancel()
	b, err := startBroker(ctx, o.Weir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ctx.Err(), b.stop()) }()
	if door == commandLine {
		return timeCommands(ctx, b, size, o.Lines, record)
	}
	s, err := timeDoor(ctx, b, doors[door], size, length)
	if err == nil {
		record(door, s)
	}
	return err
}

func printTable(out io.Writer, rows []row, samples map[row][]sample) {
	fmt.Fprintln(out, "| Body | Door | Messages/s | × OpenWire | Broker CPU µs/message | × OpenWire |\n|---|---|--:|--:|--:|--:|")
	for _, r := range rows {
		s, base := medians(samples[r]), medians(samples[row{baseline, r.size}])
		fmt.Fprintf(out, "| %s | %s | %s | %s | %.1f | %s |\n", humanize.IBytes(uint64(r.size)), r.name,
			humanize.Comma(int64(s.rate)), ratio(s.rate, base.rate), s.cpu, ratio(s.cpu, base.cpu))
	}
}

func ratio(value, base float64) string {
	if base == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", value/base)
}

func medians(samples []sample) sample {
	var rates, cpus []float64
	for _, s := range samples {
		rates, cpus = append(rates, s.rate), append(cpus, s.cpu)
	}
	return sample{median(rates), median(cpus)}
}

func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

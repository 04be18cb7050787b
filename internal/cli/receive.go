package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

const (
	receiveBatch = 2000
	// settleTimeout bounds the calls that outlast an interruption.
	settleTimeout = 30 * time.Second
)

type receiveCommand struct {
	Destination  string          `arg:"" name:"dest" complete:"destination" help:"A queue, a topic, or a pattern of them."`
	Count        *int            `short:"n" placeholder:"N" help:"How many messages to receive (default: 1)."`
	Wait         *units.Duration `placeholder:"D" help:"How long to wait for each next message (default: 5s)."`
	Follow       bool            `help:"Go on until interrupted, or until a --count or --wait that is given ends it."`
	Where        *string         `placeholder:"RULE" help:"Receive only the messages that match. The others stay."`
	Subscription string          `placeholder:"NAME" help:"A topic's durable subscription, which is made if need be. Without one, a topic is heard only from now on."`
	Lease        units.Duration  `default:"30s" placeholder:"D" help:"If this command dies, how soon its unsettled messages return (default: ${default})."`
	rawFlag
}

// Help adds to the command's help.
func (*receiveCommand) Help() string {
	return `It prints bodies, one a line, and consumes each only after printing it. The exit code is 3 if fewer than --count arrive.

Examples:

  weir receive orders
  weir receive orders --count 100 --where 'amount > 1000' --json
  weir receive topic://prices --subscription audit --follow
  weir receive orders --follow --wait 0 > everything.txt`
}

// Validate implements kong's check of a command.
func (c *receiveCommand) Validate() error {
	// A script's unset variable would consume what it meant to leave.
	if c.Where != nil && strings.TrimSpace(*c.Where) == "" {
		return errEmptyRule
	}
	if c.Count != nil && *c.Count < 1 {
		return errors.New("--count must be at least 1")
	}
	if lease := time.Duration(c.Lease); lease < time.Second || lease > schema.MaxLease {
		return fmt.Errorf("--lease must be from 1s to %v", units.Duration(schema.MaxLease))
	}
	return nil
}

func (c *receiveCommand) Run(ctx context.Context, s *session) error {
	surviveClosedOutput()
	count, wait := 1, units.Duration(schema.DefaultWait)
	if c.Follow {
		count, wait = math.MaxInt, units.Forever
	}
	count, wait = *cmp.Or(c.Count, &count), *cmp.Or(c.Wait, &wait)
	r := &receiver{session: s, path: schema.Path(c.Destination) + "/receive", format: c.format(s), request: schema.Receive{
		Subscription: c.Subscription, Where: valueOf(c.Where), Lease: c.Lease, Receiver: rand.Text(), Exact: !s.json,
	}}
	err := r.run(ctx, count, wait)
	endless := c.Follow && c.Count == nil
	if endless && errors.Is(err, context.Canceled) {
		err = nil
	}
	if err = errors.Join(err, r.close(ctx)); err != nil || endless || r.printed == count {
		return err
	}
	if r.printed == 0 {
		return tooLittle("no message arrived from %s in %v", target(c.Destination, c.Subscription), wait)
	}
	return tooLittle("%d of %s arrived, and then none for %v", r.printed, counted(count, "message"), wait)
}

// receiver prints a batch, and then accepts it while it asks for the next.
type receiver struct {
	*session
	path    string
	request schema.Receive
	format  messageFormat

	printed int
	output  []byte

	accepting sync.WaitGroup
	// acceptErr is read only after waiting for accepting.
	acceptErr error
}

// run returns after count messages, or once none has come for wait.
func (r *receiver) run(ctx context.Context, count int, wait units.Duration) error {
	progress := r.streamProgress("Receiving", count%math.MaxInt)
	defer progress.Stop()
	for r.printed < count {
		var messages []gjson.Result
		r.request.Count = min(count-r.printed, receiveBatch)
		found, err := poll(wait, func(wait *units.Duration) (bool, error) {
			var answer string
			r.request.Wait = wait
			err := r.api.Post(ctx, r.path, r.request, &answer)
			messages = gjson.Get(answer, "messages").Array()
			return len(messages) > 0, err
		})
		// What cannot be settled must not be printed.
		if r.accepting.Wait(); !found || r.acceptErr != nil {
			return err
		}
		leases, err := r.print(ctx, messages)
		if len(leases) > 0 {
			r.printed += len(leases)
			progress.Set(r.printed)
			r.accepting.Go(func() { r.acceptErr = r.accept(ctx, leases) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// print returns the leases of the messages that were written whole.
func (r *receiver) print(ctx context.Context, messages []gjson.Result) (_ []string, err error) {
	leases, ends := make([]string, len(messages)), make([]int, len(messages))
	r.output = r.output[:0]
	for i, message := range messages {
		if r.output, leases[i], err = r.format.appendMessage(r.output, message); err != nil {
			return nil, err
		}
		ends[i] = len(r.output)
	}
	written := 0
	r.holding(ctx, leases, func() { written, err = r.out.Write(r.output) })
	if err != nil {
		whole, _ := slices.BinarySearch(ends, written+1)
		return leases[:whole], fmt.Errorf("%w\nThe messages that were not written stay with the broker", err)
	}
	return leases, nil
}

// holding renews leases for as long as work takes, since a slow reader can block output without bound.
func (r *receiver) holding(ctx context.Context, leases []string, work func()) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ticks := time.Tick(time.Duration(r.request.Lease) / 3); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// If this fails, accepting reports the lost leases.
				_ = r.api.Post(ctx, "/v1/settle", schema.Settle{Leases: leases, Outcome: schema.Extend, Lease: r.request.Lease}, nil)
			}
		}
	})
	work()
	stop()
	renewing.Wait()
}

func (r *receiver) accept(ctx context.Context, leases []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	var settled schema.Settled
	if err := r.api.Post(ctx, "/v1/settle", schema.Settle{Leases: leases}, &settled); err != nil {
		return fmt.Errorf("%w\nThe last %s printed may be delivered again", err, counted(len(leases), "message"))
	}
	if len(settled.Lost) > 0 {
		return fmt.Errorf("the broker took back %s after printing, and may deliver them again\nEither it stopped, or it heard nothing for the length of --lease", counted(len(settled.Lost), "message"))
	}
	return nil
}

// close finishes accepting, and gives back as untried whatever was taken and not printed.
func (r *receiver) close(ctx context.Context) error {
	r.accepting.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	// If this fails, the leases run out and the messages return all the same.
	_ = r.api.Call(ctx, http.MethodDelete, "/v1/receivers/"+r.request.Receiver, nil, nil)
	return r.acceptErr
}

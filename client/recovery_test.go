package client_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/test/weirtest"
)

// ledger has the outcome of each of one goroutine's sends, by its number.
type ledger struct {
	name     string
	outcomes []error
}

// send makes one burst of sends in one of three ways. Each goes to the queues "kept" and "heard".
func (l *ledger) send(ctx context.Context, c *client.Client, style int) {
	next := func(ahead int) client.Message {
		return client.Message{Type: l.name, Body: fmt.Sprint(len(l.outcomes) + ahead)}
	}
	switch style {
	case 0:
		l.outcomes = append(l.outcomes, c.Send(ctx, "kept,heard", next(0)))
	case 1:
		impatient, cancel := context.WithTimeout(ctx, rand.N(4*time.Millisecond))
		defer cancel()
		l.outcomes = append(l.outcomes, c.Send(impatient, "kept,heard", next(0)))
	default:
		var burst []*client.Confirmation
		for i := range 20 {
			to := "kept,heard"
			if rand.N(100) == 0 {
				to = "refused.*"
			}
			if sent, err := c.SendAsync(ctx, to, next(i)); err == nil {
				burst = append(burst, sent)
			}
		}
		for _, sent := range burst {
			l.outcomes = append(l.outcomes, sent.Wait(ctx))
		}
	}
}

func TestConfirmedSendsArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s := weirtest.Start(t)
	r := rigFor(t, s.Addr, s.HTTP)
	c := r.connect()
	r.ok(c.Ensure(r.ctx, "heard", &client.Settings{MaxAttempts: 1000}))
	var heard sync.Map
	var heardCount, bursts atomic.Int64
	_, err := c.Listen(r.ctx, "heard", func(_ context.Context, d *client.Delivery) error {
		if _, again := heard.LoadOrStore(d.ID, true); !again {
			heardCount.Add(1)
		}
		return nil
	}, nil)
	r.ok(err)

	var senders sync.WaitGroup
	var enough atomic.Bool
	ledgers := make([]ledger, 6)
	for i := range ledgers {
		l := &ledgers[i]
		l.name = fmt.Sprint("sender", i)
		senders.Go(func() {
			for !enough.Load() && r.ctx.Err() == nil {
				if l.send(r.ctx, c, i%3); i%3 == 2 {
					bursts.Add(1)
				}
			}
		})
	}
	for round := range 24 {
		goal, wasHeard := bursts.Load()+4, heardCount.Load()
		r.until("senders and the listener to resume", func() bool { return bursts.Load() >= goal && heardCount.Load() > wasHeard })
		if round%2 == 1 {
			r.relay.dropReplies()
		}
		if time.Sleep(rand.N(10 * time.Millisecond)); round%5 == 4 {
			s.Kill()
			s.Restart()
		} else {
			r.relay.cut()
		}
	}
	enough.Store(true)
	senders.Wait()
	r.ok(c.Send(r.ctx, "end", text("follows the sends that were given up")))

	stored, total := map[string][]int{}, int64(0)
	for m, err := range c.Browse(r.ctx, "kept", "") {
		r.ok(err)
		var number int
		_, err = fmt.Sscanf(string(m.Body), `"%d"`, &number)
		r.ok(err)
		if before := stored[m.Type]; len(before) > 0 && number <= before[len(before)-1] {
			t.Fatalf("%s's message %d follows its %d", m.Type, number, before[len(before)-1])
		}
		stored[m.Type], total = append(stored[m.Type], number), total+1
	}
	for _, l := range ledgers {
		for number, outcome := range l.outcomes {
			_, found := slices.BinarySearch(stored[l.name], number)
			if found != (outcome == nil) && !errors.Is(outcome, client.ErrOutcomeUnknown) {
				t.Fatalf("%s's message %d had the outcome %v, and stored is %v", l.name, number, outcome, found)
			}
		}
	}
	r.until("the listener to hear everything", func() bool { return heardCount.Load() == total })
	t.Logf("%d messages", total)
}

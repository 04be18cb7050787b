package server_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the random tests; it fixes their choices, but not how goroutines interleave")
	rounds = flag.Int("rounds", 20, "how many times each random test cuts the power or restarts")
)

func TestPowerCutsLoseNothingConfirmed(t *testing.T) {
	// A slow sync gives a cut the time to fall between a write and its sync.
	l := cutPowerRepeatedly(t, func(sync func() error) error {
		time.Sleep(100 * time.Microsecond)
		return sync()
	})
	for _, problem := range l.problems[:min(len(l.problems), 10)] {
		t.Errorf("with -seed=%d: %s", *seed, problem)
	}
	t.Log(l.met)
	for _, wanted := range []string{"stored while committed", "dropped while committing", "dropped while rolled back", "in doubt", "resent when committed"} {
		if l.met[wanted] == 0 && !t.Failed() {
			t.Errorf("the case %q never came up", wanted)
		}
	}
}

func TestPowerCutsShowAMissingSync(t *testing.T) {
	l := cutPowerRepeatedly(t, func(func() error) error { return nil })
	if !slices.ContainsFunc(l.problems, func(problem string) bool { return strings.HasPrefix(problem, "lost: ") }) {
		t.Fatalf("the log was never synced, yet the ledger found no loss, only %q", l.problems)
	}
}

// cutPowerRepeatedly runs one store through many cuts, and stops at the first round that has a problem.
func cutPowerRepeatedly(t *testing.T, syncLog func(func() error) error) *ledger {
	random := rand.New(rand.NewPCG(*seed, 0))
	l := &ledger{stored: map[spot]bool{}, met: map[string]int{}}
	workers := make([]*worker, 5)
	for i := range workers {
		workers[i] = &worker{ledger: l, random: rand.New(rand.NewPCG(*seed, uint64(i+1))), id: fmt.Sprint("w", i)}
	}
	fs := vfs.NewCrashableMem()
	s, _ := serve(t, disk{FS: fs})
	defineBacklogs(t, s)
	fs = fs.CrashClone(vfs.CrashCloneCfg{})
	for round := 0; ; round++ {
		must(t, s.Close())
		var operator *broker.Session
		s, operator = serve(t, disk{fs, syncLog})
		doubts := audit(t, s, operator, l)
		if round == *rounds || len(l.problems) > 0 {
			must(t, s.Close())
			return l
		}
		l.stepsLeft, l.cut = 1+random.IntN(400), make(chan struct{})
		var working sync.WaitGroup
		for i, w := range workers {
			var err error
			w.client, err = connect(s, w.id)
			must(t, err)
			own := doubts[len(doubts)*i/len(workers) : len(doubts)*(i+1)/len(workers)]
			working.Go(func() {
				err := errors.Join(w.work(own), w.Close())
				_ = l.step(func() { l.problem("%s: %v %v", w.id, err, w.complaints) }) // after the cut, any error is fair
			})
		}
		<-l.cut
		// Every other cut keeps some of what was not synced.
		fs = fs.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * random.IntN(101), RNG: random})
		working.Wait()
	}
}

func defineBacklogs(t *testing.T, s *server.Server) {
	for _, name := range subscribed {
		c, err := connect(s, name)
		must(t, err)
		must(t, c.call(&wire.ConsumerInfo{Consumer: c.consumer(0), Destination: topic, Subscription: "s"}))
		must(t, c.call(&wire.DestinationInfo{Destination: queue(strings.Join(queues, ",") + "," + broker.DefaultDeadLetter)}))
		must(t, c.Close())
	}
}

// audit checks a broker that has just started against the ledger.
func audit(t *testing.T, s *server.Server, operator *broker.Session, l *ledger) (doubts []*act) {
	awaitDelays(t, operator)
	found, inFlight := map[spot]bool{}, map[spot]bool{}
	for _, name := range operator.Destinations() {
		for target, counts := range backlogsOf(t, operator, name) {
			backlog, latest := nameOf(target), map[message.Producer]int64{}
			waiting := browseAndCount(t, operator, target, counts)
			for _, w := range waiting {
				m := w.Message
				at := spot{backlog, m.CorrelationID}
				if backlog == broker.DefaultDeadLetter {
					subscription, _ := m.Properties.Get(broker.PropertySubscription)
					label, _ := subscription.(string)
					at = deadLetterOf(spot{nameOf(broker.Target{Destination: m.OriginalDestination, Subscription: label}), m.CorrelationID})
				} else if m.Label.Producer.Number == plainProducer && m.Properties == nil {
					if m.Label.Sequence < latest[m.Label.Producer] {
						l.problem("%v is out of order", at)
					}
					latest[m.Label.Producer] = m.Label.Sequence
				}
				if found[at] || string(m.Body.Data) != strings.Repeat(m.CorrelationID, 40) {
					l.problem("%v is there twice, or has another body", at)
				}
				if found[at] = true; w.InFlight {
					inFlight[at] = true
				}
			}
		}
	}
	c, err := connect(s, "manager")
	must(t, err)
	answer, err := c.ask(&wire.TransactionInfo{Op: wire.TxRecover})
	must(t, errors.Join(err, c.Close()))
	doubts = l.audit(found, answer.(*wire.DataArrayResponse).Transactions)
	held := 0
	for _, a := range doubts {
		if held += len(a.removes); slices.ContainsFunc(a.removes, func(s spot) bool { return !inFlight[s] }) {
			l.problem("%v does not hold what it received", a)
		}
	}
	if held != len(inFlight) {
		l.problem("%d messages are in flight, and prepared transactions hold %d", len(inFlight), held)
	}
	return doubts
}

func nameOf(t broker.Target) string {
	_, name, _ := strings.Cut(t.String(), "://")
	return name
}

// awaitDelays returns once no message is delayed.
func awaitDelays(t *testing.T, operator *broker.Session) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		var due time.Time
		must(t, operator.Delayed(func(d broker.Delayed) bool {
			due = d.Due
			return false
		}))
		if due.IsZero() {
			// The read may have seen a release that has not finished.
			must(t, broker.Await(func(done broker.Done) error { operator.Sync(done); return nil }))
			return
		}
		time.Sleep(max(time.Until(due), time.Millisecond))
	}
	t.Fatal("a message stays delayed")
}

func backlogsOf(t *testing.T, operator *broker.Session, name message.Destination) map[broker.Target]broker.Backlog {
	stats, err := operator.Stats(name)
	must(t, err)
	if stats.Delayed != 0 {
		t.Fatalf("with -seed=%d: %s counts %d delayed messages, and has none", *seed, name, stats.Delayed)
	}
	backlogs := map[broker.Target]broker.Backlog{}
	if !name.Kind.IsTopic() {
		backlogs[broker.Target{Destination: name}] = stats.Backlog
	}
	for _, sub := range stats.Subscriptions {
		backlogs[broker.Target{Destination: name, Subscription: sub.Name}] = sub.Backlog
	}
	return backlogs
}

// browseAndCount returns a backlog's messages, which must be as many as it counts.
func browseAndCount(t *testing.T, operator *broker.Session, target broker.Target, counts broker.Backlog) (waiting []broker.Waiting) {
	must(t, operator.Browse(t.Context(), broker.Selection{Target: target}, "", func(w broker.Waiting) bool {
		waiting = append(waiting, w)
		return true
	}))
	if counts.Ready+counts.InFlight != int64(len(waiting)) {
		t.Fatalf("with -seed=%d: %s has %d messages, and counts %+v", *seed, target, len(waiting), counts)
	}
	return waiting
}

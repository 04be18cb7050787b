package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
)

// How long a poll lets the broker look for more, with a message in hand and with none.
// Only a rule that few of a long backlog match takes that long.
const (
	searchForMore  = 50 * time.Millisecond
	searchForFirst = time.Second
)

// inbox is the broker's side of a receiver. Its methods run under the broker's lock.
type inbox struct {
	wake  chan struct{}
	onEnd func()

	mu   sync.Mutex
	news news
}

// news is what has come since the last look.
type news struct {
	deliveries []broker.Delivery
	size       int
	drained    bool
	ended      error
}

func (in *inbox) tell(change func(*news)) {
	in.mu.Lock()
	change(&in.news)
	in.mu.Unlock()
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) Deliver(d broker.Delivery) {
	in.tell(func(n *news) { n.deliveries, n.size = append(n.deliveries, d), n.size+d.Size })
}

func (in *inbox) Drained(int) { in.tell(func(n *news) { n.drained = true }) }

func (in *inbox) Ended(reason error) {
	in.tell(func(n *news) { n.ended = reason })
	go in.onEnd()
}

func (in *inbox) Evicted(reason error) { in.Ended(reason) }

func (in *inbox) Flush() {}

func (in *inbox) take() news {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.news
	in.news = news{ended: taken.ended}
	return taken
}

// receiver is a consumer and its leases. It has credit only while a request has its
// turn, and closes once it has neither that nor a lease: at once, or if kept, after a time.
type receiver struct {
	id, name string
	from     source
	all      *receivers
	session  *broker.Session
	consumer *broker.Consumer
	stopped  <-chan struct{}
	inbox    inbox

	// turn is full while a request uses the consumer's credit, and guards delivered.
	turn      chan struct{}
	delivered uint64

	// mu may be held while the broker is called.
	mu           sync.Mutex
	kept, closed bool
	// leases are in the order of their tags.
	leases   []lease
	lastUsed time.Time
	// timer fires at timerDue, which is no later than any lease ends.
	timer    *time.Timer
	timerDue time.Time
}

// enter waits for the turn, and reports false if the receiver has closed.
func (rc *receiver) enter() (bool, error) {
	select {
	case rc.turn <- struct{}{}:
	case <-time.After(turnWait):
		return false, hinted(problem(http.StatusConflict, "the receiver %q is in another poll", rc.name), "Give each concurrent poll a receiver of its own.")
	}
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if rc.closed {
		<-rc.turn
	}
	return !rc.closed, nil
}

func (rc *receiver) leave() {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	<-rc.turn
	rc.lastUsed = time.Now()
	rc.closeIfIdle(schema.ReceiverIdle)
}

// closeIfIdle needs mu. A kept receiver is given some grace.
func (rc *receiver) closeIfIdle(grace time.Duration) {
	if rc.closed || len(rc.leases) > 0 || len(rc.turn) > 0 {
		return
	}
	if end := rc.lastUsed.Add(grace); rc.kept && time.Now().Before(end) {
		rc.wakeBy(end)
		return
	}
	rc.closeLocked()
}

// close gives back what the receiver holds, untried.
func (rc *receiver) close() {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.closeLocked()
}

var errReceiverClosed = &broker.Error{Kind: broker.ErrClosed, Text: "the receiver was closed"}

func (rc *receiver) closeLocked() {
	if rc.closed {
		return
	}
	rc.closed, rc.leases = true, nil
	if rc.timer != nil {
		rc.timer.Stop()
	}
	if rc.name != "" {
		rc.session.Close(broker.SeenNone, nil)
	} else {
		rc.session.CloseConsumers(broker.SeenNone, rc.consumer)
	}
	rc.all.remove(rc)
	rc.inbox.tell(func(n *news) {
		if n.ended == nil {
			n.ended = errReceiverClosed
		}
	})
}

// await returns once there may be news, or false when the timeout comes.
func (rc *receiver) await(ctx context.Context, timeout <-chan time.Time) (bool, error) {
	select {
	case <-rc.inbox.wake:
		return true, nil
	case <-timeout:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	case <-rc.stopped:
		return false, broker.ErrStopped
	}
}

// collect waits for a first message, and returns it with those that are ready behind
// it. After an error it holds nothing more than before. The caller has the turn.
func (rc *receiver) collect(ctx context.Context, count int, wait time.Duration) (_ []broker.Delivery, err error) {
	var got news
	// withheld is room not yet given back, which is how a full page stops the broker.
	withheld := 0
	look := func() {
		n := rc.inbox.take()
		got = news{append(got.deliveries, n.deliveries...), got.size + n.size, got.drained || n.drained, n.ended}
		if withheld += n.size; withheld > 0 && got.size < pageBytes {
			rc.session.Written(withheld)
			withheld = 0
		}
	}
	full := func() bool { return len(got.deliveries) == count || got.size >= pageBytes }
	allow := func(drain bool, patience time.Duration, enough func() bool) {
		rc.consumer.AllowUpTo(rc.delivered+uint64(count), drain)
		timeout := time.NewTimer(patience)
		defer timeout.Stop()
		for more := true; more; more, err = rc.await(ctx, timeout.C) {
			if look(); got.ended != nil || enough() {
				return
			}
		}
	}
	if wait > 0 {
		allow(false, wait, func() bool { return len(got.deliveries) > 0 })
	}
	if patience := searchForFirst; err == nil && !full() {
		if len(got.deliveries) > 0 {
			patience = searchForMore
		}
		allow(true, patience, func() bool { return got.drained || full() })
	}
	rc.consumer.AllowUpTo(0, false)
	if look(); withheld > 0 {
		rc.session.Written(withheld)
	}
	rc.delivered += uint64(len(got.deliveries))
	for _, failure := range []error{got.ended, err, ctx.Err()} {
		if failure != nil {
			rc.giveBack(got.deliveries)
			return nil, failure
		}
	}
	return got.deliveries, nil
}

// giveBack releases the latest deliveries, which have no lease and never reached the client.
func (rc *receiver) giveBack(deliveries []broker.Delivery) {
	if len(deliveries) > 0 {
		// It fails only if the broker has taken them back already.
		_ = rc.consumer.Settle(broker.Settlement{First: deliveries[0].Tag, Last: deliveries[len(deliveries)-1].Tag, Outcome: broker.Release}, nil)
	}
}

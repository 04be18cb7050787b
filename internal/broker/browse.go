package broker

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

const browsePage = 512

// walk is a place in a pass over a subscription's messages, in the order of
// delivery. It sees those that are taken too, and none that came after it began.
type walk struct {
	sub *subscription
	// The walk goes down from priority through lowest, in each lane up to the position end.
	priority, lowest int
	position, end    uint64
	pageSize         int
}

func newWalk(sub *subscription) *walk {
	return &walk{sub: sub, priority: message.MaxPriority, end: sub.Tail(), pageSize: browsePage}
}

// next returns the following messages, or none at the end. The lock must be free.
func (b *Broker) next(w *walk, refsOnly bool) ([]store.Item, error) {
	for {
		r, more := b.nextRange(w)
		if !more {
			return nil, nil
		}
		r.RefsOnly = refsOnly
		var page store.Page
		err := firstError(b.barrier(), b.read(func() (err error) {
			page, err = b.store.Scan(r)
			return err
		}))
		if err != nil {
			return nil, err
		}
		b.mu.Lock()
		unstored := w.sub.Unstored(r.Start.Priority, r.Start.Position, page.Next)
		b.mu.Unlock()
		w.position = page.Next
		if items := slices.Concat(page.Items, unstored); len(items) > 0 {
			slices.SortFunc(items, func(x, y store.Item) int { return cmp.Compare(x.Position, y.Position) })
			return items, nil
		}
	}
}

func (b *Broker) nextRange(w *walk) (store.Range, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; w.priority >= w.lowest && !w.sub.dropped; w.priority, w.position = w.priority-1, 0 {
		if w.position == 0 {
			w.position, _ = w.sub.Floor(uint8(w.priority))
		}
		if w.position < w.end {
			start := store.Place{Subscription: w.sub.id, Priority: uint8(w.priority), Position: w.position}
			return store.Range{Start: start, End: w.end, MaxItems: w.pageSize, MaxBytes: pageBytes}, true
		}
	}
	return store.Range{}, false
}

// browser feeds a browsing consumer from a goroutine of its own.
type browser struct {
	wake     signal
	finished bool
}

func (c *Consumer) startBrowser(subs []*subscription) {
	b := c.session.broker
	c.browser = &browser{wake: newSignal()}
	walks := make([]*walk, len(subs))
	for i, sub := range subs {
		walks[i] = newWalk(sub)
	}
	b.workers.Go(func() {
		if b.failOn(c.browse(walks)) {
			return
		}
		b.lock()
		defer b.unlock()
		if c.browser.finished = true; !c.closed {
			c.sink.Ended(nil)
			b.needsFlush(c.session)
		}
	})
}

var errConsumerClosed = refuse(ErrClosed, "the consumer is closed")

func (c *Consumer) browse(walks []*walk) error {
	b := c.session.broker
	// Nothing, not even the end, may reach a door before it has given credit.
	if err := c.show(nil); err != nil {
		return err
	}
	for _, w := range walks {
		for {
			items, err := b.next(w, false)
			if err != nil {
				return err
			}
			if len(items) == 0 {
				break
			}
			items = slices.DeleteFunc(items, func(item store.Item) bool { return !c.selector.Match(item.Message, int(item.Attempts)) })
			if err := c.show(items); err != nil {
				return err
			}
		}
	}
	return nil
}

// show delivers items as credit allows. With none, it waits for the first credit.
func (c *Consumer) show(items []store.Item) error {
	b := c.session.broker
	for {
		b.lock()
		for ; len(items) > 0 && !c.closed && c.credit.Messages > 0 && *c.credit.Bytes > 0; items = items[1:] {
			if item := items[0]; !item.Message.Expired(b.now) {
				c.credit.Messages--
				*c.credit.Bytes -= int(item.Size)
				c.hand(nil, nil, Delivery{Message: item.Message, Attempts: int(item.Attempts), Size: int(item.Size)})
			}
		}
		closed, started := c.closed, c.delivered > 0 || c.credit.Messages > 0
		b.unlock()
		if closed {
			return errConsumerClosed
		}
		if len(items) == 0 && started {
			return nil
		}
		select {
		case <-c.browser.wake:
		case <-b.stopping.Done():
			return ErrStopped
		}
	}
}

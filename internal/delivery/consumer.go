package delivery

import (
	"slices"

	"github.com/weirmq/weir/internal/message"
)

// Selector is the test that a consumer's messages must pass.
type Selector interface {
	Match(m *message.Message, attempts int) bool
}

// Credit is how much a receiver will take. A wildcard's consumers, one in each
// queue, share a Credit, and a connection's Credits share their Bytes.
type Credit struct {
	Messages int
	// Bytes may go below zero, so that no message is too large to pass.
	Bytes *int
}

func (c *Credit) available() bool { return c.Messages > 0 && *c.Bytes > 0 }

// Consumer is a receiver's seat at one subscription. Set its fields before Attach.
type Consumer struct {
	// Owner is the caller's own.
	Owner  any
	Credit *Credit
	// Selector is nil for all messages.
	Selector Selector
	// Priority ranks consumers: a lower one gets what the higher have no credit for.
	Priority int
	// Exclusive consumers are served one at a time, and before them no other is.
	Exclusive bool
	// Redelivers is set for a client that retries by itself: it keeps what it
	// rolled back, and gives up by its own count.
	Redelivers bool
	// Discards is set when nothing can follow a non-persistent message's delivery
	// but its end, so that it need not be kept.
	Discards bool

	cursors [priorities]cursor
	// stuckAt is the subscription's version when the consumer last found nothing,
	// and needs the gap that stopped it then, if one did.
	stuckAt       uint64
	needs         gap
	needsPriority uint8
	// lastLoad and pageSize belong to the latest load made for this consumer.
	lastLoad uint64
	pageSize int
	// first and last are the ends of the list of entries it holds, in the order delivered.
	first, last *Entry
	holding     int
}

// Holding returns how many messages the consumer has been given and not yet ended.
func (c *Consumer) Holding() int { return c.holding }

func (c *Consumer) hold(e *Entry) {
	e.consumer, e.prev, e.clientCounts = c, c.last, c.Redelivers
	if c.last == nil {
		c.first = e
	} else {
		c.last.next = e
	}
	c.last = e
	c.holding++
}

func (e *Entry) leaveConsumer() {
	c := e.consumer
	if c == nil {
		return
	}
	if e.prev == nil {
		c.first = e.next
	} else {
		e.prev.next = e.next
	}
	if e.next == nil {
		c.last = e.prev
	} else {
		e.next.prev = e.prev
	}
	e.consumer, e.prev, e.next = nil, nil, nil
	c.holding--
}

// Attach adds a consumer.
func (s *Subscription) Attach(c *Consumer) {
	at := len(s.consumers)
	for at > 0 && s.consumers[at-1].Priority < c.Priority {
		at--
	}
	s.consumers = slices.Insert(s.consumers, at, c)
	s.chooseExclusive()
}

// Detach removes a consumer and takes back what it holds, but for what an open
// transaction has locked. failed tells which entries count an attempt.
func (s *Subscription) Detach(now int64, c *Consumer, failed func(*Entry) bool, fx *Effects) {
	s.consumers = slices.DeleteFunc(s.consumers, func(other *Consumer) bool { return other == c })
	for e := c.first; e != nil; e = c.first {
		if e.state == locked {
			e.leaveConsumer()
		} else {
			s.Release(now, e, failed(e), fx)
		}
	}
	s.disown(func(g *group) bool { return g.owner == c })
	s.chooseExclusive()
}

// chooseExclusive picks the earliest exclusive consumer of the highest priority.
func (s *Subscription) chooseExclusive() {
	var chosen *Consumer
	if i := slices.IndexFunc(s.consumers, func(c *Consumer) bool { return c.Exclusive }); i >= 0 {
		chosen = s.consumers[i]
	}
	if chosen != s.exclusive && chosen != nil {
		s.disown(func(g *group) bool { return g.owner != chosen })
	}
	s.exclusive = chosen
}

// Consumers returns the attached consumers. The caller must not change the slice.
func (s *Subscription) Consumers() []*Consumer { return s.consumers }

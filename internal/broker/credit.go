package broker

import (
	"math"
	"time"
)

// Forever is the wait of a Pull that never times out.
const Forever = time.Duration(math.MaxInt64)

// SetWindow keeps up to size deliveries open. One is open until it is settled or
// reported as Received. A size of 0 stops deliveries.
func (c *Consumer) SetWindow(size int) {
	c.session.lock()
	defer c.session.unlock()
	c.window = max(size, 0)
	c.setCredit(c.window - c.open)
}

// AllowUpTo lets deliveries go on until the consumer has had total since it began.
// With drain, Sink.Drained follows as soon as that many have come or nothing is left.
func (c *Consumer) AllowUpTo(total uint64, drain bool) {
	b := c.session.lock()
	defer c.session.unlock()
	c.window = 0
	c.setCredit(int(min(total-min(total, c.delivered), math.MaxInt32)))
	if drain && !c.closed {
		b.effects.draining.add(c)
	}
}

// Pull allows count deliveries. If they have not all come after the wait, and
// nothing is left, Sink.Drained follows. A browser's ends with Sink.Ended instead.
func (c *Consumer) Pull(count int, wait time.Duration) {
	b := c.session.lock()
	defer c.session.unlock()
	c.window = 0
	c.setCredit(count)
	if c.closed || c.browser != nil || wait == Forever {
		return
	}
	if c.pulling = true; wait <= 0 {
		b.effects.draining.add(c)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		b.lock()
		defer b.unlock()
		if c.pull == timer {
			b.effects.draining.add(c)
		}
	})
	c.pull = timer
}

// stopPull ends a pull that has been met or replaced.
func (c *Consumer) stopPull() {
	if !c.pulling {
		return
	}
	delete(c.session.broker.effects.draining, c)
	if c.pull != nil {
		c.pull.Stop()
	}
	c.pull, c.pulling = nil, false
}

func (c *Consumer) setCredit(messages int) {
	c.stopPull()
	delete(c.session.broker.effects.draining, c)
	c.credit.Messages = max(messages, 0)
	c.wake()
}

// refill tops up the credit of a consumer with a window.
func (c *Consumer) refill() {
	if c.window == 0 {
		return
	}
	hadNone := c.credit.Messages == 0
	if c.spec.Presettled {
		c.credit.Messages++
	} else {
		c.credit.Messages = max(c.window-c.open, 0)
	}
	if hadNone {
		c.wake()
	}
}

// wake has the consumer's subscriptions look at it again.
func (c *Consumer) wake() {
	if c.browser != nil {
		c.browser.wake.raise()
	}
	c.turn++
	for i := range c.seats {
		c.session.broker.touch(c.seats[(c.turn+i)%len(c.seats)].sub)
	}
}

func (c *Consumer) drainIfStarved() {
	if c.credit.Messages > 0 {
		if c.browser != nil && !c.browser.finished {
			return
		}
		for _, at := range c.seats {
			if !at.sub.Starved(&at.Consumer) {
				return
			}
		}
	}
	unused := c.credit.Messages
	c.stopPull()
	delete(c.session.broker.effects.draining, c)
	c.credit.Messages = 0
	c.sink.Drained(unused)
	c.session.broker.needsFlush(c.session)
}

package delivery

// cursor is a consumer's place in a lane. Nothing before at is for the consumer.
type cursor struct {
	at uint64
	// passed is a stretch, not before at, that the consumer had searched before it
	// was sent back. Without it, each failure at the head of a deep backlog would
	// have every selector read all of it again, and perhaps never reach its end.
	passed gap
}

// reopen has the consumer look at some positions again.
func (c *cursor) reopen(again gap) {
	if again.from < c.passed.to && again.to > c.passed.from {
		c.passed = wider(gap{c.passed.from, again.from}, gap{again.to, c.passed.to})
	}
	if again.from < c.at {
		c.at, c.passed = again.from, wider(c.passed, gap{again.to, c.at})
	}
}

// limit returns the position at which a search from at must stop, or skip.
func (c *cursor) limit() uint64 {
	if c.passed.width() == 0 {
		return noGap
	}
	return c.passed.from
}

func (c *cursor) skip() { c.at, c.passed = c.passed.to, gap{} }

func (g gap) width() uint64 { return max(g.to, g.from) - g.from }

func wider(a, b gap) gap {
	if b.width() > a.width() {
		return b
	}
	return a
}

// rewind has every consumer look again at some positions of a lane.
func (s *Subscription) rewind(priority uint8, again gap) {
	for _, c := range s.consumers {
		c.cursors[priority].reopen(again)
	}
	s.version++
}

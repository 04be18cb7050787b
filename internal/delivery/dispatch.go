package delivery

import "math/bits"

// Dispatch hands out all that can be handed out. No other command delivers, so
// it must follow each of them, or each run of them, and any rise in credit.
func (s *Subscription) Dispatch(now int64, fx *Effects) {
	serving := s.consumers
	if s.exclusive != nil {
		serving = []*Consumer{s.exclusive}
	}
	// Closing a group may open its messages to a rank already served.
	for version := uint64(0); version != s.version; {
		version = s.version
		for rest := serving; len(rest) > 0 && s.occupied != 0; {
			rank := len(rest)
			for rest[rank-1].Priority != rest[0].Priority {
				rank--
			}
			s.serveInTurn(now, rest[:rank], fx)
			rest = rest[rank:]
		}
	}
	s.requestLoad(serving, fx)
	s.shrink()
}

func (s *Subscription) serveInTurn(now int64, rank []*Consumer, fx *Effects) {
	for i, passed := s.turn%len(rank), 0; passed < len(rank) && s.occupied != 0; {
		c := rank[i]
		if i++; i == len(rank) {
			i = 0
		}
		if c.stuckAt != s.version && c.Credit.available() && s.serve(now, c, fx) {
			s.turn, passed = i, 0
		} else {
			passed++
		}
	}
}

// serve gives a consumer its next message, if that is in memory.
func (s *Subscription) serve(now int64, c *Consumer, fx *Effects) bool {
	c.needs.from = noGap
	for lanes := s.occupied; lanes != 0 && c.needs.from == noGap; {
		priority := uint8(bits.Len16(lanes) - 1)
		lanes &^= 1 << priority
		if s.serveLane(now, c, priority, fx) {
			return true
		}
	}
	c.stuckAt = s.version
	return false
}

// serveLane delivers a lane's next message for c, or notes the gap that c must have
// read first. A lower lane must then wait for what this one may have in the store.
func (s *Subscription) serveLane(now int64, c *Consumer, priority uint8, fx *Effects) bool {
	l, cursor := s.lanes[priority], &c.cursors[priority]
	for ; ; cursor.skip() {
		ahead, limit := l.gapAfter(cursor.at), cursor.limit()
		for i := l.search(cursor.at); i < len(l.entries) && l.entries[i].Position < min(ahead.from, limit); {
			e := l.entries[i]
			cursor.at = e.Position + 1
			switch {
			case e.expired(now):
				fx.Expired = append(fx.Expired, s.takeAt(l, i, claimed))
			case (c.Selector == nil || c.Selector.Match(e.Message, int(e.Attempts))) && s.groups.admit(c, e):
				s.deliver(c, s.takeAt(l, i, delivered), fx)
				return true
			default:
				i++
			}
		}
		if ahead.from < limit || limit == noGap {
			c.needs, c.needsPriority = gap{ahead.from, min(ahead.to, limit)}, priority
			return false
		}
	}
}

func (s *Subscription) deliver(c *Consumer, e *Entry, fx *Effects) {
	c.Credit.Messages--
	*c.Credit.Bytes -= int(e.Size)
	c.hold(e)
	fx.Deliveries = append(fx.Deliveries, Delivery{c, e, e.Message, s.joinGroup(c, e)})
	if e.Stored || c.Discards && !e.Message.Persistent {
		s.dropMessage(e)
	}
}

// Starved reports whether, after Dispatch, a consumer with credit has had all
// that there is for it, and waits for no load.
func (s *Subscription) Starved(c *Consumer) bool {
	return s.occupied == 0 || s.exclusive != nil && s.exclusive != c || c.stuckAt == s.version && c.needs.from == noGap
}

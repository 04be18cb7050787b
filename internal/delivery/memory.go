package delivery

import "slices"

// Budget is the memory that all subscriptions' windows share.
type Budget struct {
	Limit int
	used  int
}

// Used returns the bytes in use.
func (b *Budget) Used() int { return b.used }

// One subscription may cache an eighth of the budget, and pin a quarter. Once
// the budget is spent, each may still have this share of its usual part.
const (
	cachePart, pinPart = 8, 4
	squeeze            = 64
	entrySize          = 192
)

// memory counts one subscription's messages, each at its full size.
type memory struct {
	budget *Budget
	// cached entries are in the store too, and can be dropped; pinned ones cannot.
	cached, pinned int
}

func (m *memory) limit(part int) int {
	if m.budget.used > m.budget.Limit {
		part *= squeeze
	}
	return m.budget.Limit / part
}

func (m *memory) cacheLimit() int { return m.limit(cachePart) }

func (m *memory) cache(e *Entry, sign int) {
	m.cached += sign * int(e.Size)
	m.budget.used += sign * (entrySize + int(e.Size))
}

// pin charges the budget for a share only, since a topic's subscribers hold one copy between them.
func (m *memory) pin(e *Entry, sign int) {
	m.pinned += sign * int(e.Size)
	m.budget.used += sign * (entrySize + int(e.Size/max(e.Shares, 1)))
}

// Pin reserves memory for an entry that the store need not have. If it reports
// false, the caller must spill the entry to the store and add it as Stored.
func (s *Subscription) Pin(e *Entry) bool {
	m := &s.memory
	// One large message for many subscribers is better held once than written for each.
	alone := m.pinned == 0 && e.Shares > 1 && m.budget.used-int(e.Size) <= m.budget.Limit
	if !alone && m.pinned+int(e.Size) > m.limit(pinPart) {
		return false
	}
	m.pin(e, 1)
	return true
}

// Unpin undoes Pin for an entry that will not be added after all.
func (s *Subscription) Unpin(e *Entry) { s.dropMessage(e) }

func (s *Subscription) dropMessage(e *Entry) {
	if !e.Stored && e.Message != nil {
		s.memory.pin(e, -1)
	}
	e.Message = nil
}

// shrink drops cached entries when there are too many, keeping half the limit
// for those just ahead of the cursors.
func (s *Subscription) shrink() {
	limit := s.memory.cacheLimit()
	if len(s.consumers) == 0 {
		limit = 0
	}
	if s.memory.cached <= limit {
		return
	}
	keep := limit / 2
	each := keep / max(len(s.consumers), 1)
	cursors := make([]uint64, len(s.consumers))
	for priority := len(s.lanes) - 1; priority >= 0; priority-- {
		if l := s.lanes[priority]; l != nil {
			for i, c := range s.consumers {
				cursors[i] = c.cursors[priority].at
			}
			slices.Sort(cursors)
			keep -= s.shrinkLane(l, cursors, each, keep)
		}
	}
}

// shrinkLane keeps each bytes for every cursor, up to a total, and returns how many it kept.
func (s *Subscription) shrinkLane(l *lane, cursors []uint64, each, total int) (kept int) {
	var dropped []gap
	allowance, inRun := 0, false
	l.entries = slices.DeleteFunc(l.entries, func(e *Entry) bool {
		for ; len(cursors) > 0 && cursors[0] <= e.Position; cursors = cursors[1:] {
			allowance += each
		}
		if !e.Stored {
			return false
		}
		if size := int(e.Size); size <= min(allowance, total-kept) {
			allowance, kept, inRun = allowance-size, kept+size, false
			return false
		}
		s.memory.cache(e, -1)
		if inRun && e.Position-dropped[len(dropped)-1].to <= nearGap {
			dropped[len(dropped)-1].to = e.Position + 1
		} else {
			dropped = append(dropped, gap{e.Position, e.Position + 1})
		}
		allowance, inRun = 0, true
		return true
	})
	for _, g := range dropped {
		l.addGap(g.from, g.to)
	}
	if len(l.entries) == 0 {
		l.entries = nil
	}
	return kept
}

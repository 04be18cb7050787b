package delivery

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/store"
)

// Tail returns a position above every message added so far.
func (s *Subscription) Tail() uint64 { return s.tail }

// Floor returns a position in a lane below which no message is waiting or
// taken, and false if the lane has none at all.
func (s *Subscription) Floor(priority uint8) (uint64, bool) {
	floor := uint64(noGap)
	if l := s.lanes[priority]; l != nil {
		if floor = l.gapAfter(0).from; len(l.entries) > 0 {
			floor = min(floor, l.entries[0].Position)
		}
	}
	for _, e := range s.taken {
		if e.Priority == priority {
			floor = min(floor, e.Position)
		}
	}
	return floor, floor != noGap
}

// Unstored returns, in order, the messages of a lane that the store does not
// have, waiting or taken, from one position up to another.
func (s *Subscription) Unstored(priority uint8, from, to uint64) []store.Item {
	if s.memory.pinned == 0 {
		return nil
	}
	var items []store.Item
	add := func(e *Entry) {
		if !e.Stored && e.Message != nil && e.Priority == priority && from <= e.Position && e.Position < to {
			items = append(items, store.Item{Ref: e.Ref, Message: e.Message})
		}
	}
	if l := s.lanes[priority]; l != nil {
		for _, e := range l.entries[l.search(from):l.search(to)] {
			add(e)
		}
	}
	for _, e := range s.taken {
		add(e)
	}
	slices.SortFunc(items, func(a, b store.Item) int { return cmp.Compare(a.Position, b.Position) })
	return items
}

// Taken returns how many messages wait for a retry, and how many others are out of the lanes.
func (s *Subscription) Taken() (retrying, inFlight int) {
	return len(s.retries), len(s.taken) - len(s.retries)
}

// InFlight reports whether a consumer, a transaction or a claim has the message at a position.
func (s *Subscription) InFlight(position uint64) bool {
	e := s.taken[position]
	return e != nil && e.state != retrying
}

// EnqueuedAt returns when the message at a position arrived, or 0 if only the store knows.
func (s *Subscription) EnqueuedAt(priority uint8, position uint64) int64 {
	if e := s.taken[position]; e != nil {
		return e.EnqueuedAt
	}
	if l := s.lanes[priority]; l != nil {
		if i, found := l.find(position); found {
			return l.entries[i].EnqueuedAt
		}
	}
	return 0
}

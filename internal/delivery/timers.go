package delivery

import (
	"container/heap"
	"math"
	"slices"
	"time"
)

const (
	// longestRetryDelay keeps an unbounded back-off from overflowing.
	longestRetryDelay = 365 * 24 * time.Hour
	// expirySweep is the least time between two searches for expired entries.
	expirySweep = 250
)

// delayAfter returns the milliseconds to wait after a number of failures.
func (p Policy) delayAfter(failures int32) int64 {
	if p.RetryDelay <= 0 {
		return 0
	}
	limit := longestRetryDelay
	if p.MaxRetryDelay > 0 {
		limit = p.MaxRetryDelay
	}
	delay := float64(p.RetryDelay) * math.Pow(max(p.Backoff, 1), float64(failures-1))
	return time.Duration(min(delay, float64(limit))).Milliseconds()
}

// Postpone takes back a delivered or claimed entry, to be offered again at a time.
// Until then it blocks its group.
func (s *Subscription) Postpone(e *Entry, until int64, fx *Effects) {
	e.leaveConsumer()
	e.NotBefore = until
	e.noteRetry(fx)
	s.awaitRetry(e)
}

func (s *Subscription) awaitRetry(e *Entry) {
	e.state = retrying
	if e.group == nil && e.Message != nil {
		s.groups.enter(e)
	}
	if e.group != nil && !e.blocks {
		e.blocks = true
		e.group.retrying++
	}
	if e.Stored {
		e.Message = nil
	}
	heap.Push(&s.retries, e)
}

// WakeAt returns when Tick is next needed, or math.MaxInt64 for never.
func (s *Subscription) WakeAt() int64 {
	if len(s.retries) > 0 {
		return min(s.nextExpiry, s.retries[0].wakeAt())
	}
	return s.nextExpiry
}

// Tick ends the retry delays that are over, and finds the expired entries that
// the store does not have. The caller finds the stored ones, and Claims them.
func (s *Subscription) Tick(now int64, fx *Effects) {
	for len(s.retries) > 0 && s.retries[0].wakeAt() <= now {
		if e := s.claimRetry(s.retries[0]); e.expired(now) {
			fx.Expired = append(fx.Expired, e)
		} else {
			s.putBack(e)
		}
	}
	if s.nextExpiry <= now {
		s.sweep(now, fx)
	}
}

// claimRetry leaves the group blocked, as the message may yet come back.
func (s *Subscription) claimRetry(e *Entry) *Entry {
	heap.Remove(&s.retries, int(e.heapIndex))
	return s.Withdraw(e)
}

func (s *Subscription) sweep(now int64, fx *Effects) {
	s.nextExpiry = math.MaxInt64
	for priority, l := range s.lanes {
		if l == nil {
			continue
		}
		l.entries = slices.DeleteFunc(l.entries, func(e *Entry) bool {
			switch {
			case e.Stored || e.Expiration == 0:
			case e.expired(now):
				s.take(e, claimed)
				fx.Expired = append(fx.Expired, e)
				return true
			default:
				s.nextExpiry = min(s.nextExpiry, max(e.Expiration, now+expirySweep))
			}
			return false
		})
		s.noteIfEmpty(uint8(priority))
	}
}

func (e *Entry) wakeAt() int64 {
	if e.Expiration > 0 {
		return min(e.NotBefore, e.Expiration)
	}
	return e.NotBefore
}

type retryHeap []*Entry

func (h retryHeap) Len() int           { return len(h) }
func (h retryHeap) Less(i, j int) bool { return h[i].wakeAt() < h[j].wakeAt() }

func (h retryHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = int32(i), int32(j)
}

func (h *retryHeap) Push(e any) {
	e.(*Entry).heapIndex = int32(len(*h))
	*h = append(*h, e.(*Entry))
}

func (h *retryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}

package stomp

import (
	"sync"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/link"
)

// maxPendingReplies is how many may wait for the store before the reader does too.
const maxPendingReplies = 8 << 10

// replies keeps receipts and errors in the order of their frames, though the
// broker confirms what it need not store ahead of what it must.
type replies struct {
	out *link.Outbox[output]

	mu     sync.Mutex
	shrunk sync.Cond
	// pending begins with the reply at the place first.
	pending   []reply
	first     uint64
	abandoned bool
}

type reply struct {
	output
	ready bool
}

func (r *replies) init(out *link.Outbox[output]) { r.out, r.shrunk.L = out, &r.mu }

// reserve gives a reply its place. It, and all after it, wait for release or replace.
func (r *replies) reserve(item output) (place uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, reply{output: item})
	return r.first + uint64(len(r.pending)-1)
}

// release returns the Done that lets a reply go, or ends the connection if the outcome is unknown.
func (r *replies) release(place uint64) broker.Done {
	return func(err error) {
		if err != nil {
			r.abandon()
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pending[place-r.first].ready = true
		r.pushReady()
	}
}

// replace lets another reply go in a reserved place.
func (r *replies) replace(place uint64, item output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending[place-r.first] = reply{item, true}
	r.pushReady()
}

// add queues a reply that waits only for those before it.
func (r *replies) add(item output) { r.replace(r.reserve(item), item) }

// hold keeps all later replies back until the Done that it returns has been called.
func (r *replies) hold() broker.Done { return r.release(r.reserve(output{})) }

func (r *replies) pushReady() {
	n := 0
	for ; n < len(r.pending) && r.pending[n].ready; n++ {
		if item := r.pending[n].output; item.final {
			r.out.Push(item, 1) // only what has a size is reported as written
		} else if item.frame != nil {
			r.out.Push(item, 0)
		}
	}
	r.pending, r.first = dropFront(r.pending, n), r.first+uint64(n)
	r.shrunk.Signal()
}

// dropFront removes n items, and keeps the array when that empties it.
func dropFront[T any](items []T, n int) []T {
	if clear(items[:n]); n == len(items) {
		return items[:0]
	}
	return items[n:]
}

// abandon closes the connection with what is pending unanswered.
func (r *replies) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandoned = true
	r.out.Close()
	r.shrunk.Signal()
}

// awaitAtMost is for the reader, which must have flushed the session.
func (r *replies) awaitAtMost(count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.pending) > count && !r.abandoned {
		r.shrunk.Wait()
	}
}

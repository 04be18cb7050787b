package broker

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/store"
)

// pageBytes bounds the messages that one read holds in memory.
const pageBytes = 2 << 20

// jobQueue holds the reads of the store, which one goroutine does in order.
type jobQueue struct {
	jobs []func() error
	wake signal
	// waiters are the requests that a job will answer, unless the broker stops first.
	waiters set[*waiter]
	// burials counts the jobs that have dead letters to write.
	burials int
}

// afterBarrier runs a job outside the lock, once the store has every change made so far.
func (b *Broker) afterBarrier(job func() error) {
	b.whenDurable(nil, func(error) {
		b.reads.jobs = append(b.reads.jobs, job)
		b.reads.wake.raise()
	})
}

func (b *Broker) readForever() {
	for {
		select {
		case <-b.stopping.Done():
			return
		case <-b.reads.wake:
		}
		b.mu.Lock()
		jobs := b.reads.jobs
		b.reads.jobs = nil
		b.mu.Unlock()
		for _, job := range jobs {
			if b.stopping.Err() != nil || b.failOn(job()) {
				break
			}
		}
	}
}

// fetch reads the messages of claimed entries, after a barrier, and passes each
// to use under the lock. A stored entry that the store lacks has ended, and is forgotten.
func (b *Broker) fetch(entries []*delivery.Entry, places []store.Place, use func(*subscription, *delivery.Entry)) error {
	order := make([]int, len(places))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return comparePlaces(places[i], places[j]) })
	// Neighbours are read together. The page grows while that pays.
	for pageSize := 1; len(order) > 0; {
		start := places[order[0]]
		end := start.Position + 1
		for _, i := range order[:min(pageSize, len(order))] {
			if sameLane(places[i], start) {
				end = places[i].Position + 1
			}
		}
		page, err := b.store.Scan(store.Range{Start: start, End: end, MaxItems: pageSize, MaxBytes: pageBytes})
		if err != nil {
			return err
		}
		if err := b.lockWithRoom(); err != nil {
			return err
		}
		count := 0
		for ; count < len(order) && sameLane(places[order[count]], start) && places[order[count]].Position < page.Next; count++ {
			b.fetched(entries[order[count]], page.Items, use)
		}
		b.unlock()
		order, pageSize = order[count:], min(2*count, 512)
	}
	return nil
}

func (b *Broker) fetched(e *delivery.Entry, items []store.Item, use func(*subscription, *delivery.Entry)) {
	if e.Spent() {
		return
	}
	sub := b.subscriptions[e.Subscription]
	b.touch(sub)
	at, found := slices.BinarySearchFunc(items, e.Position, func(item store.Item, position uint64) int { return cmp.Compare(item.Position, position) })
	if found {
		e.Ref, e.Message = items[at].Ref, items[at].Message
	} else if e.Stored {
		sub.End(e)
		return
	}
	use(sub, e)
}

func placesOf(entries []*delivery.Entry) []store.Place {
	places := make([]store.Place, len(entries))
	for i, e := range entries {
		places[i] = e.Place
	}
	return places
}

func sameLane(a, b store.Place) bool {
	return a.Subscription == b.Subscription && a.Priority == b.Priority
}

func comparePlaces(a, b store.Place) int {
	return cmp.Or(cmp.Compare(a.Subscription, b.Subscription), cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Position, b.Position))
}

// lockWithRoom takes the lock once the open batch has room. After an error the lock is free.
func (b *Broker) lockWithRoom() error {
	b.lock()
	for b.pipeline.open.bytes > maxBatchBytes && b.pipeline.abandoned == nil {
		b.awaitProgress()
	}
	if err := b.pipeline.abandoned; err != nil {
		b.mu.Unlock()
		return err
	}
	return nil
}

// claimAndFetch takes the messages that still wait at some places, and passes each
// to use under the lock, which must End or Release it. The lock must be free.
func (b *Broker) claimAndFetch(places []store.Place, use func(*subscription, *delivery.Entry)) error {
	if err := b.lockWithRoom(); err != nil {
		return err
	}
	var claimed []*delivery.Entry
	unread := false
	for _, place := range places {
		if sub := b.subscriptions[place.Subscription]; sub != nil {
			if e := sub.Claim(place); e != nil {
				b.touch(sub)
				claimed, unread = append(claimed, e), unread || e.Message == nil
			}
		}
	}
	if !unread {
		for _, e := range claimed {
			use(b.subscriptions[e.Subscription], e)
		}
		claimed = nil
	}
	places = placesOf(claimed)
	b.unlock()
	if err := b.barrier(); err != nil {
		return err
	}
	return b.fetch(claimed, places, use)
}

// read runs a read of the store for a goroutine that is not the broker's own,
// so that the broker, and then the store, cannot close under it.
func (b *Broker) read(use func() error) error {
	b.mu.Lock()
	halted := b.halted
	if halted == nil {
		b.workers.Add(1)
	}
	b.mu.Unlock()
	if halted != nil {
		return halted
	}
	defer b.workers.Done()
	return use()
}

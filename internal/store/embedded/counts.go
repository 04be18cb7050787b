package embedded

import (
	"errors"
	"maps"

	"github.com/weirmq/weir/internal/store"
)

// Counts implements store.Store.
func (s *Store) Counts() store.Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return store.Counts{Refs: maps.Clone(s.counts.Refs), Delays: maps.Clone(s.counts.Delays)}
}

func (s *Store) loadCounts() error {
	s.counts = store.Counts{Refs: map[store.CountKey]int64{}, Delays: map[uint64]int64{}}
	s.writer.changedCounts = map[store.CountKey]struct{}{}
	load := func(space byte, keep func(k key, count int64)) error {
		return walk(s.db, newKey(space), newKey(space+1), func(k key, value []byte) (bool, error) {
			r := store.NewReader(value)
			keep(k, r.Int())
			return true, r.Err()
		})
	}
	return errors.Join(
		load(spaceCount, func(k key, count int64) {
			s.counts.Refs[store.CountKey{Subscription: k.number(0), Type: string(k[min(9, len(k)):])}] = count
		}),
		load(spaceDelayCount, func(k key, count int64) { s.counts.Delays[k.number(0)] = count }))
}

// count adds the batch to the counts, and writes each one that it changes.
func (s *Store) count(b *store.Batch) {
	w := &s.writer
	// References come in runs of one subscription and type, so a run is summed first.
	var run store.CountKey
	var sum int64
	endRun := func() {
		if sum != 0 {
			s.counts.Refs[run] += sum
			w.changedCounts[run] = struct{}{}
		}
	}
	add := func(r *store.Ref, n int64) {
		if r.Spilled || r.Subscription == 0 {
			return
		}
		if k := (store.CountKey{Subscription: r.Subscription, Type: r.Type}); k != run {
			endRun()
			run, sum = k, 0
		}
		sum += n
	}
	for i := range b.Added {
		add(&b.Added[i].Ref, 1)
	}
	for i := range b.Ended {
		add(&b.Ended[i].Ref, -1)
	}
	endRun()
	for k := range w.changedCounts {
		putCount(w, append(w.key.start(spaceCount, k.Subscription), k.Type...), s.counts.Refs, k)
	}
	clear(w.changedCounts)
	s.countDelays(b)
}

func (s *Store) countDelays(b *store.Batch) {
	if len(b.Delayed)+len(b.Undelayed) == 0 {
		return
	}
	changes := map[uint64]int64{}
	for _, d := range b.Undelayed {
		changes[d.Destination]--
	}
	for _, d := range b.Delayed {
		changes[d.Destination]++
	}
	for destination, change := range changes {
		s.counts.Delays[destination] += change
		putCount(&s.writer, s.writer.key.start(spaceDelayCount, destination), s.counts.Delays, destination)
	}
}

// putCount writes one count, or forgets it at zero.
func putCount[K comparable](w *writer, k key, counts map[K]int64, which K) {
	if counts[which] == 0 {
		delete(counts, which)
		w.delete(k)
		return
	}
	w.value = w.value[:0]
	w.value.Int(counts[which])
	w.set(k, w.value)
}

func (s *Store) eraseCounts(subscription uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.writer
	for k := range s.counts.Refs {
		if k.Subscription == subscription {
			delete(s.counts.Refs, k)
			w.delete(append(w.key.start(spaceCount, k.Subscription), k.Type...))
		}
	}
}

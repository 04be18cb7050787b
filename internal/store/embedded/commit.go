package embedded

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirmq/weir/internal/store"
)

// writer holds the buffers that one commit after another reuses.
type writer struct {
	batch *pebble.Batch
	key   key
	value store.Writer
	err   error

	changedCounts map[store.CountKey]struct{}
	packs         packer
}

func (w *writer) set(k key, value []byte) {
	w.key = k
	w.note(w.batch.Set(k, value, nil))
}

func (w *writer) delete(k key) {
	w.key = k
	w.note(w.batch.Delete(k, nil))
}

// erase deletes every key of a space that begins with the number given.
func (w *writer) erase(number uint64, spaces ...byte) {
	for _, space := range spaces {
		w.note(w.batch.DeleteRange(newKey(space, number), newKey(space, number+1), nil))
	}
}

func (w *writer) note(err error) {
	if err != nil {
		w.err = errors.Join(w.err, err)
	}
}

// Commit implements store.Store.
func (s *Store) Commit(b *store.Batch) error {
	w := &s.writer
	if w.err != nil {
		return w.err
	}
	if len(b.ErasedDestinations) > 0 || len(b.Undelayed) > 0 {
		s.trimming.Lock()
		defer s.trimming.Unlock()
	}
	s.spill(b.Added)
	w.putAll(b)
	s.mu.Lock()
	s.count(b)
	s.appendHistory(b.Ended)
	s.mu.Unlock()
	s.erase(b)
	if b.Sync && w.batch.Empty() {
		w.note(w.batch.LogData(nil, nil)) // Pebble would skip it, and so the sync
	}
	if w.err = s.apply(w, b.Sync); w.err != nil {
		return w.err
	}
	s.sweeper.note(b)
	w.batch.Reset()
	if cap(w.value) > 1<<20 {
		w.value = nil
	}
	return nil
}

// spillStep is the size at which spilled messages are written ahead of their batch.
const spillStep = 8 << 20

// spill writes each spilled reference's copy of its message. Many subscribers'
// copies may add up to any size, and need not be atomic, as a restart drops them.
func (s *Store) spill(added []store.Item) {
	w := &s.writer
	for i := range added {
		if item := &added[i]; item.Spilled {
			w.value = store.AppendMessage(w.value[:0], item.Message)
			w.set(w.key.start(spaceSpilledValue).place(item.Place), w.value)
			if w.batch.Len() > spillStep && s.apply(w, false) == nil {
				w.batch.Reset()
			}
		}
	}
}

// apply commits what a writer has gathered.
func (s *Store) apply(w *writer, sync bool) error {
	if w.note(s.guard.err()); w.err == nil {
		w.note(w.batch.Commit(&pebble.WriteOptions{Sync: sync}))
		w.note(s.guard.err())
	}
	if w.err != nil {
		return fmt.Errorf("write to the store in %s: %w", s.dir, w.err)
	}
	return nil
}

func (w *writer) putAll(b *store.Batch) {
	for _, r := range b.Records {
		k := append(append(w.key.start(spaceRecord), byte(r.Kind)), r.Key...)
		if r.Value == nil {
			w.delete(k)
		} else {
			w.set(k, r.Value)
		}
	}
	for _, m := range b.Messages {
		w.value = store.AppendMessage(w.value[:0], m.Message)
		w.set(w.key.start(spaceMessage, m.Destination, m.Message.ID), w.value)
	}
	for i := range b.Added {
		item := &b.Added[i]
		w.putRef(&item.Ref)
		if item.Expiration > 0 {
			w.set(w.key.expiry(item.Expiration, item.Place), nil)
		}
	}
	for i := range b.Retried {
		w.putRef(&b.Retried[i])
	}
	for i := range b.Ended {
		w.deleteRef(&b.Ended[i].Ref)
	}
	for _, d := range b.Undelayed {
		w.delete(w.key.delay(d))
	}
	for _, d := range b.Delayed {
		w.value = w.value[:0]
		w.value.Int(d.Repeats)
		w.value = store.AppendMessage(w.value, d.Content)
		w.set(w.key.delay(d.DelayKey), w.value)
	}
}

func (w *writer) putRef(r *store.Ref) {
	w.value = appendRef(w.value[:0], r)
	w.set(w.key.ref(r), w.value)
}

func (w *writer) deleteRef(r *store.Ref) {
	if r.Subscription == 0 {
		return
	}
	w.delete(w.key.ref(r))
	if r.Spilled {
		w.delete(w.key.start(spaceSpilledValue).place(r.Place))
	}
	if r.Expiration > 0 {
		w.delete(w.key.expiry(r.Expiration, r.Place))
	}
}

// erase leaves the index of expiry alone: Expiring removes what it finds stale.
func (s *Store) erase(b *store.Batch) {
	w := &s.writer
	for _, id := range b.ErasedSubscriptions {
		w.erase(id, spaceRef, spaceSpilledRef, spaceSpilledValue)
		s.eraseCounts(id)
	}
	for _, id := range b.ErasedDestinations {
		w.erase(id, spaceMessage, spaceHistory, spaceTrimmed, spaceDelayCount)
		w.set(w.key.start(spaceErased, id), nil)
		s.mu.Lock()
		hasDelays := s.counts.Delays[id] > 0
		delete(s.counts.Delays, id)
		s.journals[id] = &journal{}
		s.journals[id].freeAll()
		s.mu.Unlock()
		if hasDelays {
			s.eraseDelays(id, b.Delayed)
		}
	}
}

func (s *Store) eraseDelays(destination uint64, inBatch []store.Delay) {
	w := &s.writer
	for _, d := range inBatch {
		if d.Destination == destination {
			w.delete(w.key.delay(d.DelayKey))
		}
	}
	w.note(walkKeys(s.db, newKey(spaceDelay), newKey(spaceDelay+1), func(k key) {
		if k.number(1) == destination {
			w.delete(append(w.key[:0], k...))
		}
	}))
}

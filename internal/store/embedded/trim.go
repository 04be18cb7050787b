package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirmq/weir/internal/store"
)

const (
	// trimSlice bounds the weight that one batch trims.
	trimSlice = 16 << 20
	// minRangeDelete is the run of messages from which one range deletion beats
	// single ones. Many short ranges would slow every read.
	minRangeDelete = 64
)

// candidate is a journal as Trim last saw it.
type candidate struct {
	destination uint64
	journal
}

// Trim implements store.Store.
func (s *Store) Trim(ctx context.Context, now int64, policy store.Retention) error {
	var budgeted []candidate
	excess := -policy.Budget
	before := s.candidates()
	for _, c := range before {
		keep, own := policy.Own[c.destination]
		if !own {
			keep = policy.Default
		}
		cutoff := now - keep.Milliseconds()
		for progress := true; progress && c.weight() > 0 && c.oldest <= cutoff && ctx.Err() == nil; {
			trimmed, err := s.trimOnce(&c, cutoff, trimSlice)
			if err != nil {
				return err
			}
			progress = trimmed > 0
		}
		if !own && c.weight() > 0 {
			budgeted, excess = append(budgeted, c), excess+c.weight()
		}
	}
	if err := s.trimOldest(ctx, budgeted, excess); err != nil {
		return err
	}
	return s.reclaim(ctx, now, before)
}

func (s *Store) candidates() []candidate {
	s.mu.Lock()
	defer s.mu.Unlock()
	candidates := make([]candidate, 0, len(s.journals))
	for destination, j := range s.journals {
		candidates = append(candidates, candidate{destination, *j})
	}
	return candidates
}

// trimOldest takes excess bytes off the journals, oldest first to within a second.
func (s *Store) trimOldest(ctx context.Context, queue []candidate, excess int64) error {
	if excess <= 0 {
		return nil
	}
	byAge := func(a, b candidate) int { return cmp.Compare(a.oldest, b.oldest) }
	slices.SortFunc(queue, byAge)
	for excess > 0 && len(queue) > 0 && ctx.Err() == nil {
		c, cutoff := queue[0], int64(math.MaxInt64)
		if queue = queue[1:]; len(queue) > 0 {
			cutoff = queue[0].oldest + 1000
		}
		trimmed, err := s.trimOnce(&c, cutoff, min(excess, trimSlice))
		if err != nil {
			return err
		}
		if excess -= trimmed; trimmed > 0 && c.weight() > 0 {
			at, _ := slices.BinarySearchFunc(queue, c, byAge)
			queue = slices.Insert(queue, at, c)
		}
	}
	return nil
}

// trimOnce removes a journal's first packs, up to the cutoff time or about the
// weight given, and the messages whose last reference they hold.
func (s *Store) trimOnce(c *candidate, cutoff, weight int64) (trimmed int64, err error) {
	s.trimming.Lock()
	defer s.trimming.Unlock()
	s.mu.Lock()
	j := s.journal(c.destination)
	c.journal = *j // it may have been erased since c was taken
	s.mu.Unlock()
	head, oldest := c.head, c.oldest
	var gone []uint64
	shared := map[uint64]share{}
	first := newKey(spaceHistory, c.destination, c.head)
	err = walk(s.db, first, newKey(spaceHistory, c.destination+1), func(k key, value []byte) (bool, error) {
		p := readPack(k, value)
		if oldest = p.latest; p.latest > cutoff || int64(head-c.head) >= weight {
			return false, p.Err()
		}
		for p.next() {
			if e := &p.ending; e.Shares > 1 {
				shared[e.Message] = share{of: e.Shares, trimmed: shared[e.Message].trimmed + 1}
			} else {
				gone = append(gone, e.Message)
			}
		}
		head = p.end
		return true, p.Err()
	})
	if err == nil && head != c.head {
		w := &writer{batch: s.db.NewBatch()}
		w.note(w.batch.DeleteRange(first, newKey(spaceHistory, c.destination, head), nil))
		gone = append(gone, s.trimShares(w, c.destination, shared)...)
		s.deleteMessages(w, c.destination, gone)
		err = errors.Join(s.apply(w, false), w.batch.Close())
	}
	if err != nil {
		return 0, fmt.Errorf("trim the history of destination %d: %w", c.destination, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	trimmed = int64(head - c.head)
	j.head, j.oldest, j.freed = head, oldest, j.freed+trimmed
	if len(gone) > 0 {
		j.freedBelow = max(j.freedBelow, gone[len(gone)-1]+1)
	}
	c.journal = *j
	return trimmed, nil
}

// share counts the references of one topic message that have left history.
// Counting here, and not as they end, keeps the work off the path of an acknowledgement.
type share struct{ trimmed, of uint32 }

// trimShares adds to the stored counts, and returns the messages that have no reference left.
func (s *Store) trimShares(w *writer, destination uint64, shared map[uint64]share) (gone []uint64) {
	if len(shared) == 0 {
		return nil
	}
	w.note(iterate(s.db, newKey(spaceTrimmed, destination), newKey(spaceTrimmed, destination+1), func(iter *pebble.Iterator) error {
		for _, id := range slices.Sorted(maps.Keys(shared)) {
			k, count := newKey(spaceTrimmed, destination, id), shared[id]
			counted := iter.SeekGEWithLimit(k, append(k, 0)) == pebble.IterValid && bytes.Equal(iter.Key(), k)
			if counted {
				r := store.NewReader(iter.Value())
				count.trimmed += uint32(r.Uint())
				w.note(r.Err())
			}
			if count.trimmed < count.of {
				w.value = w.value[:0]
				w.value.Uint(uint64(count.trimmed))
				w.set(k, w.value)
				continue
			}
			if gone = append(gone, id); counted {
				w.delete(k)
			}
		}
		return nil
	}))
	return gone
}

// deleteMessages sorts ids and deletes them, by range where no other message lies between.
// None can arrive there meanwhile: new messages have higher ids, and delayed ones wait for s.trimming.
func (s *Store) deleteMessages(w *writer, destination uint64, ids []uint64) {
	if len(ids) == 0 {
		return
	}
	slices.Sort(ids)
	keyOf := func(id uint64) key { return newKey(spaceMessage, destination, id) }
	deleteRun := func(run []uint64) {
		if len(run) >= minRangeDelete {
			w.note(w.batch.DeleteRange(keyOf(run[0]), keyOf(run[len(run)-1]+1), nil))
			return
		}
		for _, id := range run {
			w.delete(w.key.start(spaceMessage, destination, id))
		}
	}
	w.note(iterate(s.db, keyOf(ids[0]), keyOf(ids[len(ids)-1]+1), func(iter *pebble.Iterator) error {
		// A run goes on only from a message that is there: a seek for a missing one stops at its neighbour.
		start, onLast := 0, false
		for i, id := range ids {
			if !onLast || !iter.Next() || key(iter.Key()).number(1) != id {
				deleteRun(ids[start:i])
				start = i
				onLast = iter.SeekGE(keyOf(id)) && key(iter.Key()).number(1) == id
			}
		}
		deleteRun(ids[start:])
		return nil
	}))
}

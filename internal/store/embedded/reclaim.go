package embedded

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirmq/weir/internal/store"
)

// Pebble frees deleted space only as new writes push it out, and a full disk stops
// those. So trimmed ranges are compacted: in large steps while trimming goes on,
// and once more after it.
const (
	reclaimWhenBusy = 256 << 20
	reclaimWhenIdle = 4 << 20
	// sweepInterval is the least time between two sweeps, which also rest for sweepRest times as long as they work.
	sweepInterval = time.Minute
	sweepRest     = 50
)

// sweeper reclaims what no journal accounts for.
type sweeper struct {
	// spilled and delayed are set when such messages have been deleted.
	spilled, delayed atomic.Bool
	last             int64
	rest             time.Duration
}

// note follows the commit of a batch.
func (w *sweeper) note(b *store.Batch) {
	if len(b.ErasedSubscriptions) > 0 || slices.ContainsFunc(b.Ended, func(e store.Ending) bool { return e.Spilled }) {
		w.spilled.Store(true)
	}
	if len(b.Undelayed)+len(b.ErasedDestinations) > 0 {
		w.delayed.Store(true)
	}
}

// reclaim gives deleted space back to the file system.
func (s *Store) reclaim(ctx context.Context, now int64, before []candidate) (err error) {
	for _, c := range before {
		if err = s.reclaimDestination(ctx, c); err != nil {
			break
		}
	}
	if err == nil {
		err = s.sweep(ctx, now)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("reclaim space: %w", err)
	}
	return nil
}

func (s *Store) reclaimDestination(ctx context.Context, before candidate) error {
	freed, due := s.takeFreed(before)
	if !due {
		return nil
	}
	d, erased := before.destination, freed.freedBelow == math.MaxUint64
	if erased {
		freed.head = math.MaxUint64
	}
	err := errors.Join(
		s.db.Compact(ctx, newKey(spaceMessage, d), newKey(spaceMessage, d, freed.freedBelow), false),
		s.db.Compact(ctx, newKey(spaceHistory, d), newKey(spaceHistory, d, freed.head), false))
	if err != nil || !erased {
		return err
	}
	return s.db.Delete(newKey(spaceErased, d), pebble.NoSync)
}

// takeFreed returns a journal if its space is due to be reclaimed, and counts that as done.
func (s *Store) takeFreed(before candidate) (freed journal, due bool) {
	// An erasure is in the journal before it is in Pebble.
	s.trimming.Lock()
	defer s.trimming.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.journal(before.destination)
	if j.freed < reclaimWhenBusy && (j.freed < reclaimWhenIdle || j.freed != before.freed) {
		return freed, false
	}
	freed = *j
	j.freed, j.freedBelow = 0, 0
	if freed.freedBelow == math.MaxUint64 && j.weight() == 0 {
		delete(s.journals, before.destination)
	}
	return freed, true
}

func (s *Store) sweep(ctx context.Context, now int64) (err error) {
	w, began := &s.sweeper, time.Now()
	if w.last <= now && now < w.last+w.rest.Milliseconds() {
		return nil
	}
	if w.spilled.Swap(false) {
		err = s.db.Compact(ctx, newKey(spaceSpilledRef), newKey(spaceSpilledValue+1), false)
	}
	if err == nil && w.delayed.Swap(false) {
		err = s.db.Compact(ctx, newKey(spaceDelay), newKey(spaceDelay+1), false)
	}
	// Pebble rewrites a file of bodies that are mostly deleted once it is old enough,
	// but looks for such files only after other work, of which a flush is the least.
	if bodies := s.db.Metrics().BlobFiles; err == nil && bodies.ValueSize >= reclaimWhenIdle &&
		float64(bodies.ReferencedValueSize) < (1-garbageRatio)*float64(bodies.ValueSize) {
		_, err = s.db.AsyncFlush()
	}
	w.last, w.rest = now, max(sweepInterval, sweepRest*time.Since(began))
	return err
}

// loadErased finds the destinations that were erased too late to be reclaimed before a stop.
func (s *Store) loadErased() error {
	return walkKeys(s.db, newKey(spaceErased), newKey(spaceErased+1), func(k key) { s.journal(k.number(0)).freeAll() })
}

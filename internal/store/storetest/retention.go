package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/store"
)

// The times in these tests are hours apart, so that a store may trim in coarse steps.
const hour = int64(time.Hour / time.Millisecond)

var (
	keepAll  = store.Retention{Default: store.Forever, Budget: math.MaxInt64}
	keepNone = store.Retention{}
)

func keepFor(d time.Duration) store.Retention {
	return store.Retention{Default: d, Budget: math.MaxInt64}
}

// consume sends ten messages, with ids that rise with the time, and settles them.
func (f *Fixture) consume(destination uint64, at int64) []store.Item {
	items := Items(destination, uint64(at)+10*destination, 10, 1000)
	f.Commit(Sending(items...))
	f.Commit(Settling(at, items...))
	return items
}

func trimsByTime(f *Fixture) {
	var items [5][]store.Item
	for _, at := range []int64{10 * hour, 20 * hour, 30 * hour} {
		for d := uint64(1); d <= 4; d++ {
			items[d] = append(items[d], f.consume(d, at)...)
		}
		f.Reopen()
	}
	policy := keepFor(15 * time.Hour)
	policy.Own = map[uint64]time.Duration{2: store.Forever, 3: 0, 4: 5 * time.Hour}
	f.acrossRestart(func() {
		f.Trim(32*hour, policy)
		for d, kept := range map[int]int{1: 20, 2: 30, 3: 0, 4: 10} {
			f.wantRetained(items[d], items[d][30-kept:])
		}
	})
	// History begins again where all of it had gone.
	later := f.consume(3, 40*hour)
	f.Trim(41*hour, keepFor(5*time.Hour))
	f.acrossRestart(func() { f.wantRetained(slices.Concat(items[3], later), later) })
	f.Trim(50*hour, keepFor(time.Hour))
	f.acrossRestart(func() { f.equal("retained bytes", f.retained(), int64(0)) })
}

func trimsByBudget(f *Fixture) {
	own := f.consume(3, hour)
	ownBytes := f.retained()
	var items [3][]store.Item
	for i, d := range []uint64{2, 1, 1, 2, 1, 2} {
		items[d] = append(items[d], f.consume(d, int64(2+i)*hour)...)
	}
	each := (f.retained() - ownBytes) / 6
	if size := 10 * int64(own[0].Size); each < size || each > 2*size {
		f.t.Fatalf("messages of %d bytes are counted as %d", size, each)
	}
	policy := store.Retention{Default: store.Forever, Own: map[uint64]time.Duration{3: 24 * time.Hour}}
	for _, step := range []struct {
		budget       int64
		kept1, kept2 int
	}{{6*each + 9, 30, 30}, {5*each + 9, 30, 20}, {2*each + 9, 10, 10}, {each + 9, 0, 10}, {0, 0, 0}} {
		policy.Budget = step.budget
		f.Trim(10*hour, policy)
		f.acrossRestart(func() {
			f.wantRetained(items[1], items[1][30-step.kept1:])
			f.wantRetained(items[2], items[2][30-step.kept2:])
			f.wantRetained(own, own)
		})
	}
	f.equal("retained bytes", f.retained(), ownBytes)
}

func sparesWaiting(f *Fixture) {
	items := Items(1, 1, 1000, 10)
	var waiting, ended []store.Item
	for i, item := range items {
		if slices.Contains([]int{0, 2, 200, 201, 265, 330, 500, 999}, i) {
			waiting = append(waiting, item)
		} else {
			ended = append(ended, item)
		}
	}
	// The store has no body for the ending just before one waiting message.
	b := Sending(slices.Delete(slices.Clone(items), 499, 500)...)
	b.Added = items
	f.Commit(b)
	slices.Reverse(ended)
	f.Commit(Settling(hour, ended...))
	f.acrossRestart(func() {
		f.Trim(100*hour, keepNone)
		f.WantWaiting(1, waiting)
		f.wantBodies(items, waiting)
	})
}

// publish sends messages to topic 1, and returns the references of each of its subscriptions.
func (f *Fixture) publish(items []store.Item, subscriptions uint32) (refs [][]store.Item) {
	b := Sending(items...)
	for s := range subscriptions {
		refs = append(refs, With(items, func(r *store.Ref) { r.Subscription, r.Shares = uint64(10+s), subscriptions }))
	}
	b.Added = slices.Concat(refs...)
	f.Commit(b)
	return refs
}

func trimsSharedBodyLast(f *Fixture) {
	items := Items(1, 1, 200, 10)
	refs := f.publish(items, 4)
	f.Commit(Settling(hour, slices.Concat(refs[0], refs[1])...))
	f.Trim(2*hour, keepNone)
	f.Reopen()
	f.Commit(Settling(3*hour, refs[2]...))
	f.acrossRestart(func() {
		f.Trim(4*hour, keepNone)
		f.WantWaiting(13, refs[3])
	})
	f.Commit(Settling(5*hour, refs[3][:100]...))
	f.Commit(Settling(10*hour, refs[3][100:199]...))
	f.acrossRestart(func() {
		f.Trim(11*hour, keepFor(3*time.Hour))
		f.wantRetained(items[:199], items[100:199])
	})
	f.Trim(11*hour, keepNone)
	f.wantBodies(items, items[199:])
}

func trimsBesideLaggard(f *Fixture) {
	refs := f.publish(Items(1, 1, 10, 1<<20), 2)
	f.Commit(Settling(hour, refs[0]...))
	for range 3 {
		f.Trim(2*hour, keepNone)
	}
	f.WantWaiting(11, refs[1])
}

func sparesReleasedDelay(f *Fixture) {
	items := Items(1, 1, 500, 10)
	early, late := items[150], items[350]
	late.Position, early.Position = 1001, 1000
	prompt := slices.Concat(items[:150], items[151:350], items[351:])
	b := Sending(prompt...)
	b.Delayed, b.Ended = []store.Delay{delayOf(early, 1), delayOf(late, 2)}, Settling(hour, prompt...).Ended
	f.Commit(b)
	f.Commit(releasing(early, 1))
	f.Trim(2*hour, keepNone)
	f.Commit(releasing(late, 2))
	f.acrossRestart(func() {
		f.Trim(2*hour, keepNone)
		f.WantWaiting(1, []store.Item{early, late})
		f.wantBodies(items, []store.Item{early, late})
	})
}

func trimsBesideCommits(f *Fixture) {
	var others sync.WaitGroup
	ctx, stop := context.WithCancel(f.t.Context())
	defer others.Wait()
	defer stop()
	for _, job := range []func() error{func() error { return f.Store.Trim(ctx, 2*hour, keepNone) }, f.readEverything} {
		others.Go(func() {
			for ctx.Err() == nil {
				if err := job(); err != nil && !errors.Is(err, context.Canceled) {
					f.t.Error(err)
					return
				}
			}
		})
	}
	var all, waiting []store.Item
	for round := range uint64(40) {
		// Of each 150, one stays waiting and one is released into the range being trimmed.
		items, passing := Items(1, 1+200*round, 150, 10), Items(2+round, 160+200*round, 5, 10)
		ended := slices.Concat(items[1:75], items[76:], passing)
		b := Sending(slices.Concat(items[:1], ended)...)
		b.Delayed = []store.Delay{delayOf(items[75], 1)}
		f.Commit(b)
		f.Commit(Settling(hour, ended...))
		f.Commit(releasing(items[75], 1))
		if round%8 == 0 {
			f.Commit(store.Batch{ErasedDestinations: []uint64{2 + round}})
		}
		all, waiting = slices.Concat(all, items, passing), append(waiting, items[0], items[75])
	}
	stop()
	others.Wait()
	f.Trim(2*hour, keepNone)
	f.wantBodies(all, waiting)
	f.acrossRestart(func() {
		f.WantWaiting(1, waiting)
		f.equal("retained bytes", f.retained(), int64(0))
	})
}

func (f *Fixture) readEverything() error {
	page, err := f.Store.Scan(Lane(1))
	for _, item := range page.Items {
		if err == nil && item.Message.ID != item.Ref.Message {
			err = fmt.Errorf("reference %+v came with message %d", item.Ref, item.Message.ID)
		}
	}
	_, spaceErr := f.Store.Space()
	f.Store.Counts()
	return errors.Join(err, spaceErr, f.Store.History(1, func(store.Ending) bool { return true }),
		f.Store.Delays(store.DelayKey{}, func(store.Delay) bool { return true }))
}

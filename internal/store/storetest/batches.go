package storetest

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

func (f *Fixture) records(kind store.RecordKind) (all []string) {
	f.t.Helper()
	f.must(f.Store.Records(kind, func(key string, value []byte) error {
		all = append(all, key+"="+string(value))
		return nil
	}))
	return all
}

func (f *Fixture) delays(after store.DelayKey, limit int) (all []store.Delay) {
	f.t.Helper()
	f.must(f.Store.Delays(after, func(d store.Delay) bool {
		all = append(all, d)
		return len(all) < limit
	}))
	return all
}

func (f *Fixture) wantExpiring(after store.Expiry, until int64, limit int, want ...store.Item) {
	f.t.Helper()
	got, err := f.Store.Expiring(after, until, limit)
	f.must(err)
	if !slices.EqualFunc(got, want, func(e store.Expiry, item store.Item) bool { return e == expiryOf(item) }) {
		f.t.Fatalf("expiring: got %v, want the messages %v", got, ids(want))
	}
}

func expiryOf(item store.Item) store.Expiry {
	return store.Expiry{At: item.Expiration, Place: item.Place}
}

type refCounts = map[store.CountKey]int64

func (f *Fixture) wantCounts(refs refCounts, delays map[uint64]int64) {
	f.t.Helper()
	if got := f.Store.Counts(); !maps.Equal(got.Refs, refs) || !maps.Equal(got.Delays, delays) {
		f.t.Fatalf("counts: got %v, want %v and %v", got, refs, delays)
	}
}

func startsEmpty(f *Fixture) {
	f.Commit(store.Batch{Sync: true})
	f.acrossRestart(func() {
		f.Trim(math.MaxInt64, store.Retention{})
		f.WantWaiting(1, nil)
		f.wantRetained(Items(1, 1, 1, 0), nil)
		f.wantCounts(nil, nil)
		f.wantExpiring(store.Expiry{}, math.MaxInt64, 10)
		f.equal("records and delays", len(f.records(store.BrokerRecord))+len(f.delays(store.DelayKey{}, 10)), 0)
		space, err := f.Store.Space()
		if f.must(err); space.Free <= 0 || space.Total < space.Free || space.Retained != 0 {
			f.t.Fatalf("space: %+v", space)
		}
	})
}

func keepsRecords(f *Fixture) {
	mark := func(key string, value []byte) store.Record {
		return store.Record{Kind: store.MarkRecord, Key: key, Value: value}
	}
	f.Commit(store.Batch{Records: []store.Record{
		mark("b", []byte("old")), mark("\xff\x00", []byte("\x00")), mark("", []byte("unnamed")), mark("gone", []byte("x")), mark("B", []byte{}),
		{Kind: store.PreparedRecord, Key: "b", Value: []byte("other")},
	}})
	f.Commit(store.Batch{Records: []store.Record{mark("b", nil), mark("b", []byte("new")), mark("gone", nil), mark("never", nil)}})
	f.acrossRestart(func() {
		f.equal("marks", f.records(store.MarkRecord), []string{"=unnamed", "B=", "b=new", "\xff\x00=\x00"})
		f.equal("prepared", f.records(store.PreparedRecord), []string{"b=other"})
		f.equal("settings", len(f.records(store.SettingsRecord)), 0)
	})
	stop := errors.New("stop")
	f.equal("a visitor's error comes back", errors.Is(f.Store.Records(store.MarkRecord, func(string, []byte) error { return stop }), stop), true)
}

func keepsEveryField(f *Fixture) {
	m := FullMessage()
	item := store.Item{Message: m, Ref: store.Ref{
		Place: store.Place{Subscription: 1 << 61, Priority: message.DefaultPriority, Position: 1 << 60}, Destination: 3, Message: m.ID,
		Size: math.MaxUint32, Shares: 4, Type: m.Type, EnqueuedAt: 5, Expiration: math.MaxInt64, Attempts: 6, NotBefore: 7,
	}}
	huge := Items(1, m.ID+1, 1, 5<<20)
	f.Commit(Sending(item, huge[0]))
	f.acrossRestart(func() {
		f.WantWaiting(item.Subscription, []store.Item{item})
		f.WantWaiting(1, huge)
		f.wantBodies([]store.Item{item}, []store.Item{item})
	})
	item.Attempts, item.NotBefore = math.MaxInt32, math.MaxInt64
	f.Commit(store.Batch{Retried: []store.Ref{item.Ref}})
	f.acrossRestart(func() { f.WantWaiting(item.Subscription, []store.Item{item}) })
}

func scansInPages(f *Fixture) {
	// Positions run against ids, over two destinations, and every third is spilled.
	items := With(Items(1, 1, 30, 300), func(r *store.Ref) {
		r.Position, r.Destination, r.Spilled = 1000-10*r.Message, 1+r.Message%2, r.Message%3 == 0
	})
	neighbours := slices.Concat(Items(2, 40, 3, 0), With(Items(1, 50, 3, 0), func(r *store.Ref) { r.Priority++ }))
	f.Commit(Sending(slices.Concat(items, neighbours)...))
	slices.Reverse(items)
	f.WantWaiting(1, items)

	for _, limit := range []struct{ items, bytes, want int }{{7, math.MaxInt, 7}, {100, 4 * int(items[0].Size), 4}, {100, 1, 1}, {0, math.MaxInt, 1}} {
		r := Lane(1)
		r.Start.Position, r.End, r.MaxItems, r.MaxBytes = items[2].Position, items[25].Position, limit.items, limit.bytes
		for want := range slices.Chunk(items[2:25], limit.want) {
			page := f.Scan(r)
			f.equal("page", page.Items, want)
			r.Start.Position = page.Next
		}
		f.equal("the last page's Next", r.Start.Position, r.End)
		f.equal("an empty range", f.Scan(r), store.Page{Next: r.End})
	}
	r := Lane(1)
	r.RefsOnly, r.MaxItems = true, 2
	f.equal("references only", f.Scan(r).Items, []store.Item{{Ref: items[0].Ref}, {Ref: items[1].Ref}})
}

func appliesInOrder(f *Fixture) {
	items, erased := Items(1, 1, 3, 10), Items(2, 4, 3, 10)
	b := Sending(slices.Concat(items, erased[:2])...)
	retried := With(items, func(r *store.Ref) { r.Attempts = 1 })
	b.Retried = []store.Ref{retried[0].Ref, retried[1].Ref}
	b.Ended = Settling(1, retried[0], erased[0]).Ended
	b.Delayed = []store.Delay{delayOf(erased[2], 5)}
	b.ErasedSubscriptions, b.ErasedDestinations = []uint64{2}, []uint64{2}
	f.Commit(b)
	f.acrossRestart(func() {
		f.WantWaiting(1, []store.Item{retried[1], items[2]})
		f.wantRetained(items[:1], items[:1])
		f.WantWaiting(2, nil)
		f.wantRetained(erased, nil)
		f.equal("delays", len(f.delays(store.DelayKey{}, 10)), 0)
		f.wantCounts(refCounts{{Subscription: 1}: 2}, nil)
	})
}

func keepsCounts(f *Fixture) {
	items := With(Items(1, 1, 12, 0), func(r *store.Ref) { r.Subscription, r.Type = 1+r.Message/10, []string{"", "a", "ab"}[r.Message%3] })
	f.Commit(Sending(items...))
	before := f.Store.Counts()
	b := Settling(1, items[0], items[3], items[6], items[1], items[9])
	b.Retried = []store.Ref{items[2].Ref}
	f.Commit(b)
	f.equal("an earlier answer", before.Refs[store.CountKey{Subscription: 1, Type: "a"}], int64(3))
	f.acrossRestart(func() {
		f.wantCounts(refCounts{{Subscription: 1}: 3, {Subscription: 1, Type: "ab"}: 2, {Subscription: 2}: 1, {Subscription: 2, Type: "ab"}: 1}, nil)
	})
}

func forgetsSpilled(f *Fixture) {
	durable := Items(1, 1, 1, 10)
	spilled := With(Items(1, 2, 3, 10), func(r *store.Ref) { r.Spilled, r.Expiration = true, 50 })
	f.Commit(Sending(slices.Concat(durable, spilled)...))
	spilled[1].Attempts = 2
	b := Settling(1, spilled[0])
	b.Retried = []store.Ref{spilled[1].Ref}
	f.Commit(b)
	f.WantWaiting(1, slices.Concat(durable, spilled[1:]))
	f.wantExpiring(store.Expiry{}, 50, 10, spilled[1:]...)
	f.acrossRestart(func() {
		f.wantRetained(spilled, nil)
		f.wantCounts(refCounts{{Subscription: 1}: 1}, nil)
	})
	f.WantWaiting(1, durable)
	f.wantExpiring(store.Expiry{}, 50, 10)
}

func listsExpiring(f *Fixture) {
	items := With(Items(1, 1, 6, 0), func(r *store.Ref) { r.Expiration = []int64{300, 0, 100, 200, 100, math.MaxInt64}[r.Message-1] })
	f.Commit(Sending(items...))
	f.acrossRestart(func() {
		f.wantExpiring(store.Expiry{}, 99, 10)
		f.wantExpiring(store.Expiry{}, 200, 10, items[2], items[4], items[3])
		f.wantExpiring(store.Expiry{}, 200, 1, items[2])
		f.wantExpiring(expiryOf(items[2]), math.MaxInt64, 10, items[4], items[3], items[0], items[5])
		f.wantExpiring(expiryOf(items[0]), 100, 10)
	})
	f.Commit(Settling(1, items[2], items[3]))
	f.wantExpiring(store.Expiry{}, 300, 10, items[4], items[0])
}

func keepsDelays(f *Fixture) {
	a, b := Items(1, 1, 2, 10), Items(2, 3, 1, 10)
	delays := []store.Delay{delayOf(a[1], 100), delayOf(b[0], 100), delayOf(a[0], 200)}
	delays[0].Repeats, delays[2].Content = -1, FullMessage()
	f.Commit(store.Batch{Delayed: []store.Delay{delays[2], delays[1], delays[0]}})
	f.acrossRestart(func() {
		f.equal("delays", f.delays(store.DelayKey{}, 10), delays)
		f.equal("the delay after the first", f.delays(delays[0].DelayKey, 1), delays[1:2])
		f.wantCounts(nil, map[uint64]int64{1: 2, 2: 1})
	})
	// One is released, and another is delayed again under the same key.
	batch := releasing(b[0], 100)
	delays[0].Repeats = 3
	batch.Undelayed, batch.Delayed = append(batch.Undelayed, delays[0].DelayKey), delays[:1]
	f.Commit(batch)
	f.acrossRestart(func() {
		f.equal("delays", f.delays(store.DelayKey{}, 10), []store.Delay{delays[0], delays[2]})
		f.WantWaiting(2, b)
		f.wantCounts(refCounts{{Subscription: 2}: 1}, map[uint64]int64{1: 2})
	})
}

func keepsHistory(f *Fixture) {
	want := map[uint64][]store.Ending{}
	for round := range uint64(3) {
		items := With(Items(1, 1+300*round, 300, 0), func(r *store.Ref) { r.Destination, r.Attempts = 1+r.Message/2%2, int32(r.Message%4) })
		b := Sending(items...)
		b.Added = nil
		for i, item := range slices.Backward(items) {
			// The texts repeat, change and vanish from one ending to the next, and some are long.
			e := store.Ending{
				Ref: item.Ref, Outcome: store.Outcome(1 + i%5), At: int64(i), Transaction: uint64(i / 7), Subscriber: strings.Repeat("s", i/5%2),
				By: message.Party{User: strconv.Itoa(i / 9), Agent: strings.Repeat("a", i%3)}, Reason: strings.Repeat("why", i%4*400),
			}
			if e.Outcome == store.Published {
				e.Subscription, e.Shares = 0, 0
			} else {
				b.Added = append(b.Added, item)
			}
			b.Ended = append(b.Ended, e)
			e.Place = store.Place{Subscription: e.Subscription}
			want[e.Destination] = append(want[e.Destination], e)
		}
		f.Commit(b)
		f.acrossRestart(func() {
			f.equal("history is as written", slices.Equal(f.History(1), want[1]) && slices.Equal(f.History(2), want[2]), true)
			f.wantBodies(items, items)
			f.wantCounts(nil, nil)
		})
	}
	visits := 0
	f.must(f.Store.History(1, func(store.Ending) bool { visits++; return false }))
	f.equal("visits after a refusal", visits, 1)
}

func erasesSubscription(f *Fixture) {
	expiring := func(r *store.Ref) { r.Expiration = 10 }
	before, after := With(Items(1, 1, 1, 0), expiring), With(Items(3, 2, 1, 0), expiring)
	erased := With(Items(2, 3, 4, 0), func(r *store.Ref) { r.Expiration, r.Spilled, r.Type = 5, r.Message == 4, strconv.Itoa(int(r.Message)) })
	f.Commit(Sending(slices.Concat(before, after, erased)...))
	f.Commit(store.Batch{ErasedSubscriptions: []uint64{2, 99}})
	f.acrossRestart(func() {
		f.WantWaiting(1, before)
		f.WantWaiting(2, nil)
		f.WantWaiting(3, after)
		f.equal("history", len(f.History(2)), 0)
		f.wantExpiring(store.Expiry{}, 10, 2, before[0], after[0])
		f.wantCounts(refCounts{{Subscription: 1}: 1, {Subscription: 3}: 1}, nil)
	})
}

func erasesDestination(f *Fixture) {
	var items [4][]store.Item
	for d := uint64(1); d <= 3; d++ {
		items[d] = Items(d, 10*d, 3, 10) // one ended, one waiting and one delayed
		b := Sending(items[d][:2]...)
		b.Ended, b.Delayed = Settling(1, items[d][0]).Ended, []store.Delay{delayOf(items[d][2], 5)}
		f.Commit(b)
	}
	all := f.retained()
	f.Commit(store.Batch{ErasedSubscriptions: []uint64{2}, ErasedDestinations: []uint64{2, 99}})
	f.acrossRestart(func() {
		f.wantRetained(items[2], nil)
		for _, d := range []uint64{1, 3} {
			f.wantRetained(items[d][:1], items[d][:1])
			f.WantWaiting(d, items[d][1:2])
		}
		f.equal("delays", f.delays(store.DelayKey{}, 10), []store.Delay{delayOf(items[1][2], 5), delayOf(items[3][2], 5)})
		f.wantCounts(refCounts{{Subscription: 1}: 1, {Subscription: 3}: 1}, map[uint64]int64{1: 1, 3: 1})
		f.equal("retained bytes", f.retained(), all/3*2)
		f.Trim(1, keepAll)
	})
	// A subscription that spans topics may end its references after one of them is erased.
	refs := f.publish(Items(1, 50, 2, 10), 1)[0]
	f.Commit(store.Batch{ErasedDestinations: []uint64{1}})
	for i := range refs {
		f.Commit(Settling(1, refs[i]))
		f.Trim(1, keepAll)
	}
	f.equal("history", len(f.History(1)), 2)
	f.Trim(hour, keepNone)
	f.equal("history after a trim", len(f.History(1)), 0)
}

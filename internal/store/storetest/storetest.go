// Package storetest is the one suite that every store.Store must pass, and the
// fixture that it is written with.
package storetest

import (
	"math"
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Opener opens the same storage each time that it is called.
type Opener func() (store.Store, error)

// Run runs the suite. fresh must give each test empty storage of its own.
func Run(t *testing.T, fresh func(t *testing.T) Opener) {
	for _, test := range []struct {
		name string
		run  func(*Fixture)
	}{
		{"a new store is empty", startsEmpty},
		{"records", keepsRecords},
		{"references and messages keep every field", keepsEveryField},
		{"scans", scansInPages},
		{"a batch applies in order", appliesInOrder},
		{"counts", keepsCounts},
		{"spilled references", forgetsSpilled},
		{"expiry", listsExpiring},
		{"delays", keepsDelays},
		{"history", keepsHistory},
		{"erasing a subscription", erasesSubscription},
		{"erasing a destination", erasesDestination},
		{"retention by time", trimsByTime},
		{"retention by budget", trimsByBudget},
		{"waiting messages are never trimmed", sparesWaiting},
		{"a shared body goes with its last reference", trimsSharedBodyLast},
		{"a lagging subscriber does not stop a trim", trimsBesideLaggard},
		{"a delayed message lands between trimmed ids", sparesReleasedDelay},
		{"trims and reads run beside commits", trimsBesideCommits},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(NewFixture(t, fresh(t))) })
	}
}

// Fixture is an open store, with shorthands that fail the test on any error.
type Fixture struct {
	Store store.Store
	t     *testing.T
	open  Opener
}

// NewFixture opens a store, and closes it when the test ends.
func NewFixture(t *testing.T, open Opener) *Fixture {
	f := &Fixture{t: t, open: open}
	f.Reopen()
	t.Cleanup(f.Close)
	return f
}

// Close closes the store, if it is open.
func (f *Fixture) Close() {
	if s := f.Store; s != nil {
		f.Store = nil
		f.must(s.Close())
	}
}

// Reopen is a clean restart.
func (f *Fixture) Reopen() {
	f.t.Helper()
	f.Close()
	s, err := f.open()
	f.must(err)
	f.Store = s
}

// acrossRestart runs a check before a restart and after it.
func (f *Fixture) acrossRestart(check func()) {
	check()
	f.Reopen()
	check()
}

func (f *Fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *Fixture) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Commit commits a batch.
func (f *Fixture) Commit(b store.Batch) {
	f.t.Helper()
	f.must(f.Store.Commit(&b))
}

// Trim trims by a policy.
func (f *Fixture) Trim(now int64, policy store.Retention) {
	f.t.Helper()
	f.must(f.Store.Trim(f.t.Context(), now, policy))
}

// Lane returns the range of all that Item makes for a subscription.
func Lane(subscription uint64) store.Range {
	return store.Range{
		Start: store.Place{Subscription: subscription, Priority: message.DefaultPriority},
		End:   math.MaxUint64, MaxItems: math.MaxInt, MaxBytes: math.MaxInt,
	}
}

// Scan reads a page. No items are a nil slice.
func (f *Fixture) Scan(r store.Range) store.Page {
	f.t.Helper()
	page, err := f.Store.Scan(r)
	f.must(err)
	page.Items = append([]store.Item(nil), page.Items...)
	return page
}

// WantWaiting checks all that a subscription has, messages included.
func (f *Fixture) WantWaiting(subscription uint64, want []store.Item) {
	f.t.Helper()
	got := f.Scan(Lane(subscription)).Items
	f.equal("waiting messages", ids(got), ids(want))
	for i := range want {
		f.equal("reference", got[i].Ref, want[i].Ref)
		f.equal("message", got[i].Message, want[i].Message)
	}
}

// History returns a destination's endings.
func (f *Fixture) History(destination uint64) (all []store.Ending) {
	f.t.Helper()
	f.must(f.Store.History(destination, func(e store.Ending) bool {
		all = append(all, e)
		return true
	}))
	return all
}

// wantBodies checks which of some items' messages can still be read.
func (f *Fixture) wantBodies(among, want []store.Item) {
	f.t.Helper()
	var got []store.Item
	for _, item := range among {
		m, err := f.Store.Message(item.Destination, item.Ref.Message)
		if f.must(err); m != nil {
			f.equal("message", m, item.Message)
			got = append(got, item)
		}
	}
	f.equal("bodies kept", ids(got), ids(want))
}

// wantRetained checks that, of one destination's ended items, just some have their history and body.
func (f *Fixture) wantRetained(among, want []store.Item) {
	f.t.Helper()
	var got []uint64
	for _, e := range f.History(among[0].Destination) {
		got = append(got, e.Message)
	}
	f.equal("history", got, ids(want))
	f.wantBodies(among, want)
}

func (f *Fixture) retained() int64 {
	f.t.Helper()
	space, err := f.Store.Space()
	f.must(err)
	return space.Retained
}

func ids(items []store.Item) (all []uint64) {
	for _, item := range items {
		all = append(all, item.Ref.Message)
	}
	return all
}

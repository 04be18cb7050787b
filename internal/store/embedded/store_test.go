package embedded

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/storetest"
)

// testMemory gives write buffers of 1 MiB, so that little data reaches the tables.
const testMemory = 6 << 20

func opener(dir string, fs vfs.FS) storetest.Opener {
	return func() (store.Store, error) { return Open(dir, Options{FS: fs, Memory: testMemory}) }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func flush(t *testing.T, f *storetest.Fixture) {
	t.Helper()
	must(t, f.Store.(*Store).db.Flush())
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener { return opener(t.TempDir(), nil) })
}

func TestNoKeyOutlivesItsMessages(t *testing.T) {
	f := storetest.NewFixture(t, opener("store", vfs.NewMem()))
	items := storetest.With(storetest.Items(1, 1, 200, 10), func(r *store.Ref) { r.Shares, r.Expiration, r.Spilled = 2, 5, r.Message%50 == 0 })
	second := storetest.With(items, func(r *store.Ref) { r.Subscription = 2 })
	erased := storetest.With(storetest.Items(3, 300, 5, 10), func(r *store.Ref) { r.Shares, r.Expiration = 2, 5 })
	f.Commit(storetest.Sending(items...))
	f.Commit(store.Batch{Added: second})
	f.Commit(storetest.Sending(erased...))
	for _, ended := range [][]store.Item{items, second, erased[:2]} {
		f.Commit(storetest.Settling(1, ended...))
		f.Trim(2, store.Retention{})
	}
	f.Commit(store.Batch{ErasedSubscriptions: []uint64{3}, ErasedDestinations: []uint64{3}})
	f.Trim(2, store.Retention{})
	s := f.Store.(*Store)
	_, err := s.Expiring(store.Expiry{}, 5, 1)
	must(t, errors.Join(err, walkKeys(s.db, key{0}, key{0xff}, func(k key) { t.Errorf("key %q is left", k) })))
	if s.journals[3] != nil {
		t.Error("an erased destination still has a journal")
	}
}

func FuzzStoredValues(f *testing.F) {
	item := storetest.Items(1, 1, 1, 0)[0]
	p := pack{endings: store.Writer{2, 9}}
	p.add(&store.Ending{Ref: item.Ref, Outcome: store.Dead, Reason: "why"})
	f.Add([]byte(key{}.ref(&item.Ref)[1:]), []byte(appendRef(nil, &item.Ref)))
	f.Add([]byte(newKey(spaceHistory, 1, 0)[1:]), []byte(p.endings))
	f.Fuzz(func(t *testing.T, rest, value []byte) {
		k := append(key{spaceRef}, rest...)
		if ref, err := decodeRef(k, value); err == nil {
			if again, err := decodeRef(key{}.ref(&ref), appendRef(nil, &ref)); err != nil || again != ref {
				t.Fatalf("%+v came back as %+v, %v", ref, again, err)
			}
		} else if !errors.Is(err, store.ErrDamaged) {
			t.Fatal(err)
		}
		p := readPack(k, value)
		for endings := 0; p.next(); endings++ {
			if endings > len(value) {
				t.Fatal("a pack has more endings than bytes")
			}
		}
	})
}

package embedded

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/storetest"
)

// The folder's parents do not exist either, and must survive with it.
const crashDir = "/var/lib/weir"

// ledger is a series of batches in which the state after any number of them is
// known: the n-th sends three messages, settles two, and records n.
type ledger struct{ items []store.Item }

func newLedger(batches int) ledger { return ledger{storetest.Items(1, 1, 3*batches, 1500)} }

func (l ledger) batch(n int) *store.Batch {
	b := storetest.Sending(l.items[3*n-3 : 3*n]...)
	b.Ended = storetest.Settling(int64(n), l.items[2*n-2:2*n]...).Ended
	b.Records = []store.Record{{Kind: store.BrokerRecord, Key: "batches", Value: []byte(strconv.Itoa(n))}}
	b.Sync = n%3 != 0
	return &b
}

// check opens a store, and wants it to hold a whole number of batches, no fewer than were confirmed.
func (l ledger) check(t *testing.T, fs vfs.FS, confirmed int) {
	t.Helper()
	f, n := storetest.NewFixture(t, opener(crashDir, fs)), 0
	defer f.Close()
	must(t, f.Store.Records(store.BrokerRecord, func(_ string, value []byte) (err error) {
		n, err = strconv.Atoi(string(value))
		return err
	}))
	if count := f.Store.Counts().Refs[store.CountKey{Subscription: 1}]; n < confirmed || count != int64(n) {
		t.Fatalf("%d batches were confirmed; the store has %d, and counts %d messages", confirmed, n, count)
	}
	f.WantWaiting(1, l.items[2*n:3*n])
	history := f.History(1)
	for i, item := range l.items[:2*n] {
		at := i - (2*n - len(history))
		m, err := f.Store.Message(1, item.Ref.Message)
		if must(t, err); (m != nil) != (at >= 0) || at >= 0 && history[at].Message != m.ID {
			t.Fatalf("message %d and its history have parted", item.Ref.Message)
		}
	}
}

func TestPowerCuts(t *testing.T) {
	type cut struct {
		disk      *vfs.MemFS
		confirmed int
		before    string
	}
	var (
		mu        sync.Mutex
		cuts      []cut
		confirmed atomic.Int64
	)
	const batches = 24
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	disk, random, l := vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, 0)), newLedger(batches)
	cutPower := func(before string, oneIn int) {
		mu.Lock()
		defer mu.Unlock()
		if n := int(confirmed.Load()); random.IntN(oneIn) == 0 {
			cuts = append(cuts, cut{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}), n, before})
		}
	}
	// The power goes just before a write of any kind: in Open, a commit, a flush or a compaction.
	f := storetest.NewFixture(t, opener(crashDir, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cutPower(fmt.Sprintf("operation %d on %s", op.Kind, op.Path), 4)
		}
		return nil
	}))))
	for n := 1; n <= batches; n++ {
		b := l.batch(n)
		if f.Commit(*b); b.Sync {
			confirmed.Store(int64(n))
		}
		switch cutPower("the next commit", 1); n % 12 {
		case 4:
			flush(t, f)
		case 7:
			f.Trim(int64(n-3), store.Retention{Budget: 1 << 30})
		case 9:
			must(t, f.Store.(*Store).db.Compact(t.Context(), key{0}, key{0xff}, false))
		case 11:
			f.Reopen()
		}
	}
	f.Close()
	for _, c := range cuts {
		t.Run("before "+c.before, func(t *testing.T) { l.check(t, c.disk, c.confirmed) })
	}
}

func TestEmptyBatchSyncsThoseBeforeIt(t *testing.T) {
	disk, l := vfs.NewCrashableMem(), newLedger(1)
	f, b := storetest.NewFixture(t, opener(crashDir, disk)), l.batch(1)
	b.Sync = false
	f.Commit(*b)
	f.Commit(store.Batch{Sync: true})
	l.check(t, disk.CrashClone(vfs.CrashCloneCfg{}), 1)
}

func TestFailingDiskIsAnErrorFromCommit(t *testing.T) {
	for name, kinds := range map[string][]errorfs.OpKind{
		"write":         {errorfs.OpFileWrite},
		"opening a log": {errorfs.OpCreate, errorfs.OpReuseForWrite},
		"sync":          {errorfs.OpFileSync, errorfs.OpFileSyncData, errorfs.OpFileSyncTo},
	} {
		for _, first := range []string{"synced", "unsynced", "large"} {
			if name == "opening a log" && first != "large" {
				continue // only a large one needs a new log
			}
			t.Run(name+" fails, first batch "+first, func(t *testing.T) {
				disk, l := vfs.NewCrashableMem(), newLedger(5)
				failing := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
					if slices.Contains(kinds, op.Kind) && strings.HasSuffix(op.Path, ".log") {
						return errorfs.ErrInjected
					}
					return nil
				})}
				s, err := Open(crashDir, Options{FS: errorfs.Wrap(disk, failing), Memory: testMemory})
				must(t, err)
				must(t, errors.Join(s.Commit(l.batch(1)), s.Commit(l.batch(2))))
				failing.On()
				// Nobody waits for an unsynced batch, so its failure shows in a later one.
				// A large one makes Pebble change to a new log.
				for i := 0; first != "synced" && i < 3 && err == nil; i++ {
					b := storetest.Sending(storetest.Items(2, uint64(100+i), 1, map[string]int{"unsynced": 40 << 10, "large": 2 << 20}[first])...)
					err = s.Commit(&b)
				}
				b := l.batch(3)
				b.Sync = true
				if err := s.Commit(b); !errors.Is(err, errorfs.ErrInjected) {
					t.Fatalf("got %v", err)
				}
				failing.Off()
				if s.Commit(l.batch(4)) == nil || s.Trim(t.Context(), 100, store.Retention{}) == nil {
					t.Fatal("the store went on after a write of unknown outcome")
				}
				if err := s.Close(); !errors.Is(err, errorfs.ErrInjected) {
					t.Fatalf("close: %v", err)
				}
				l.check(t, disk.CrashClone(vfs.CrashCloneCfg{}), 2)
				l.check(t, disk, 2)
			})
		}
	}
}

package embedded

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/storetest"
)

// tableBytes leaves out the logs, which Pebble keeps a few of and reuses.
func tableBytes(t *testing.T, dir string) (total int64) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && filepath.Ext(path) != logSuffix {
			total += info.Size()
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return total
}

func TestDiskSpaceComesBack(t *testing.T) {
	const size = 12 << 20
	items := storetest.Items(1, 1, size/(8<<10), 8<<10)
	spilled := storetest.With(items, storetest.Spill)
	var stragglers, rest []store.Item
	for some := range slices.Chunk(items, 50) {
		stragglers, rest = append(stragglers, some[0]), append(rest, some[1:]...)
	}
	delayed, undelayed := store.Batch{}, store.Batch{}
	for _, item := range items {
		d := store.Delay{DelayKey: store.DelayKey{Due: 5, Destination: 1, Message: item.Ref.Message}, Content: item.Message}
		delayed.Delayed, undelayed.Undelayed = append(delayed.Delayed, d), append(undelayed.Undelayed, d.DelayKey)
	}
	erase := store.Batch{ErasedSubscriptions: []uint64{1}, ErasedDestinations: []uint64{1}}
	for _, test := range []struct {
		name       string
		fill, free store.Batch
		restart    bool
		left       []store.Item
	}{
		{name: "trimmed", fill: storetest.Sending(items...), free: storetest.Settling(1, items...)},
		{name: "trimmed around stragglers", fill: storetest.Sending(items...), free: storetest.Settling(1, rest...), left: stragglers},
		{name: "erased", fill: storetest.Sending(items...), free: erase},
		{name: "erased before a restart", fill: storetest.Sending(items...), free: erase, restart: true},
		{name: "spilled and consumed", fill: storetest.Sending(spilled...), free: storetest.Settling(1, spilled...)},
		{name: "spilled and erased", fill: storetest.Sending(spilled...), free: store.Batch{ErasedSubscriptions: []uint64{1}}},
		{name: "spilled before a restart", fill: storetest.Sending(spilled...), restart: true},
		{name: "delayed and released", fill: delayed, free: undelayed},
		{name: "delayed and erased", fill: delayed, free: erase},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := t.TempDir()
			f := storetest.NewFixture(t, func() (store.Store, error) {
				return Open(dir, Options{Memory: testMemory, rewriteAge: time.Second})
			})
			f.Commit(test.fill)
			flush(t, f)
			full := tableBytes(t, dir)
			if full < size {
				t.Fatalf("%d bytes of messages take only %d", size, full)
			}
			if f.Commit(test.free); test.restart {
				f.Reopen()
			}
			// Each round is a minute of trimming. Pebble rewrites and deletes files in the background.
			for round := int64(1); tableBytes(t, dir) > size/10; round++ {
				if f.Trim(round*sweepInterval.Milliseconds(), store.Retention{}); round == 1000 {
					t.Fatalf("%d of %d bytes are still in use", tableBytes(t, dir), full)
				}
				time.Sleep(20 * time.Millisecond)
			}
			t.Logf("from %d to %d bytes", full, tableBytes(t, dir))
			f.WantWaiting(1, test.left)
		})
	}
}

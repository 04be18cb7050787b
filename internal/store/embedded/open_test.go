package embedded

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/store"
	"github.com/weirmq/weir/internal/store/storetest"
)

// closedStore returns the folder of a store with some messages in tables, and some only in the log.
func closedStore(t *testing.T, flushed bool) (dir string, items []store.Item) {
	dir, items = t.TempDir(), storetest.Items(1, 1, 100, 1000)
	f := storetest.NewFixture(t, opener(dir, nil))
	for some := range slices.Chunk(items, 10) {
		b := storetest.Sending(some...)
		b.Sync = true
		if f.Commit(b); flushed && some[0].Position == 41 {
			flush(t, f)
		}
	}
	f.Close()
	return dir, items
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir, items := closedStore(t, true)
	mark := func(format int) {
		must(t, os.WriteFile(filepath.Join(dir, formatFile), fmt.Appendf(nil, formatText, format), 0o600))
	}
	mark(Format + 1)
	if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "run a newer Weir") {
		t.Fatalf("got %v", err)
	}
	mark(Format)
	storetest.NewFixture(t, opener(dir, nil)).WantWaiting(1, items)
}

func TestDamageIsAnErrorAndNeverAnEmptyStart(t *testing.T) {
	empty := func(path string) error { return os.Truncate(path, 0) }
	scribble := func(path string) error {
		data, err := os.ReadFile(path)
		if len(data) > 0 {
			data[len(data)/4] ^= 0x55
		}
		return errors.Join(err, os.WriteFile(path, data, 0o600))
	}
	for _, test := range []damage{
		{name: "folder removed", files: "db", harm: os.RemoveAll},
		{name: "folder emptied", files: "db/*", harm: os.Remove},
		{name: "format emptied", files: "FORMAT", harm: empty},
		{name: "markers removed", files: "db/marker.*", harm: os.Remove},
		{name: "format and markers removed", files: "FORMAT db/marker.*", harm: os.Remove},
		{name: "only the log left", files: "FORMAT db/marker.* db/MANIFEST* db/OPTIONS*", harm: os.Remove, young: true},
		{name: "manifest removed", files: "db/MANIFEST*", harm: os.Remove},
		{name: "manifest emptied", files: "db/MANIFEST*", harm: empty},
		{name: "manifest changed", files: "db/MANIFEST*", harm: scribble, likeACrash: true},
		{name: "tables removed", files: "db/*.sst", harm: os.Remove},
		{name: "tables changed", files: "db/*.sst", harm: scribble},
		{name: "bodies removed", files: "db/*.blob", harm: os.Remove},
		{name: "bodies emptied", files: "db/*.blob", harm: empty},
		{name: "bodies changed", files: "db/*.blob", harm: scribble},
		{name: "logs removed", files: "db/*.log", harm: os.Remove},
		{name: "log emptied", files: "db/*.log", harm: empty, young: true, likeACrash: true},
		{name: "log changed", files: "db/*.log", harm: scribble, young: true},
	} {
		t.Run(test.name+" after a clean stop", func(t *testing.T) { test.check(t, true) })
		if !test.likeACrash {
			t.Run(test.name+" after a crash", func(t *testing.T) { test.check(t, false) })
		}
	}
}

type damage struct {
	name, files string
	harm        func(path string) error
	// A young store has no tables yet.
	young bool
	// likeACrash is damage that only the seal tells from a write cut short.
	likeACrash bool
}

func (d damage) check(t *testing.T, sealed bool) {
	dir, _ := closedStore(t, !d.young)
	if !sealed {
		must(t, os.Remove(filepath.Join(dir, sealFile)))
	}
	for pattern := range strings.FieldsSeq(d.files) {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		if must(t, err); len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			must(t, d.harm(path))
		}
	}
	// A service is restarted until it runs, so a refusal must not clear the way for the next try.
	for try := range 2 {
		var page store.Page
		s, err := Open(dir, Options{Memory: testMemory})
		if err == nil {
			page, err = s.Scan(storetest.Lane(1))
			must(t, s.Close())
		}
		if !errors.Is(err, store.ErrDamaged) {
			t.Fatalf("try %d read %d messages: %v", try, len(page.Items), err)
		}
	}
}

func TestLostFormatFileLosesNothing(t *testing.T) {
	dir, items := closedStore(t, true)
	must(t, os.Remove(filepath.Join(dir, formatFile)))
	storetest.NewFixture(t, opener(dir, nil)).WantWaiting(1, items)
}

func TestSecondOpenerIsRefused(t *testing.T) {
	const variable = "WEIR_TEST_OPEN_STORE"
	wantRefusal := func(dir string) {
		if _, err := Open(dir, Options{}); err == nil || !strings.Contains(err.Error(), "another process is using it") {
			t.Fatalf("got %v", err)
		}
	}
	if dir := os.Getenv(variable); dir != "" {
		wantRefusal(dir)
		return
	}
	dir, items := closedStore(t, true)
	f := storetest.NewFixture(t, opener(dir, nil))
	wantRefusal(dir)
	// This comes second, to show that the refusal above did not let go of the lock.
	other := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	other.Env = append(os.Environ(), variable+"="+dir)
	if output, err := other.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("the second process: %v\n%s", err, output)
	}
	f.WantWaiting(1, items)
}

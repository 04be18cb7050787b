// Package embedded is the store that lives in a folder, on Pebble.
package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/store"
)

// Format is the version of the layout in keys.go. It is kept in a file beside
// Pebble's folder, so that it can be read whatever a later version uses, and so
// that a store that has lost its files is not taken for a new one.
const Format = 1

const (
	formatFile   = "FORMAT"
	formatText   = "weir store format %d\n"
	pebbleFolder = "db"
)

// Options tune a store. The zero value gives the defaults.
type Options struct {
	// FS is the file system: the real one, unless a test wants to cut the power.
	FS vfs.FS
	// Memory is the bytes that write buffers and the block cache may take. 96 MiB by default.
	Memory int64
	Log    *slog.Logger

	// rewriteAge is how old a file of bodies must be to be rewritten without the deleted ones.
	rewriteAge time.Duration
}

// Store implements store.Store.
type Store struct {
	db   *pebble.DB
	lock *pebble.Lock
	fs   vfs.FS
	dir  string

	guard   *logGuard
	writer  writer
	sweeper sweeper
	// opened is set once Open has found nothing wrong.
	opened bool

	// trimming keeps a destination from being erased under a trim, and a message
	// whose delay has ended from landing in a range that a trim is deleting.
	trimming sync.Mutex
	// mu guards what commits change and others read.
	mu       sync.Mutex
	counts   store.Counts
	journals map[uint64]*journal
}

var _ store.Store = (*Store)(nil)

// Open opens the store in dir, making it if there is none.
func Open(dir string, options Options) (_ *Store, err error) {
	options.fillDefaults()
	s := &Store{fs: options.FS, dir: dir, guard: &logGuard{FS: options.FS}}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open the store in %s: %w", dir, errors.Join(err, s.Close()))
		}
	}()
	path := s.path(pebbleFolder)
	if err := s.makeFolder(path); err != nil {
		return nil, err
	}
	if s.lock, err = pebble.LockDirectory(path, s.fs); err != nil {
		if errors.Is(err, fs.ErrPermission) && errors.As(err, new(*fs.PathError)) {
			return nil, err
		}
		return nil, fmt.Errorf("another process is using it; stop that one, or choose another folder: %w", err)
	}
	marked, err := s.checkFormat()
	if err != nil {
		return nil, err
	}
	if err := s.breakSeal(); err != nil {
		return nil, err
	}
	if err := s.openPebble(options, marked); err != nil {
		return nil, err
	}
	if !marked {
		// Pebble's first log is in an older format, in which damage passes for a write cut short.
		if err := errors.Join(s.db.Flush(), s.guard.err()); err != nil {
			return nil, err
		}
		if err := s.writeFile(formatFile, fmt.Sprintf(formatText, Format)); err != nil {
			return nil, err
		}
	}
	s.writer.batch = s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(4 << 20))
	if err := errors.Join(s.dropSpilled(), s.loadCounts(), s.loadJournals(), s.loadErased(), s.guard.err()); err != nil {
		return nil, err
	}
	s.opened = true
	return s, nil
}

func (s *Store) openPebble(options Options, marked bool) error {
	names, err := s.fs.List(s.path(pebbleFolder))
	if err != nil {
		return err
	}
	has := func(suffix string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, suffix) })
	}
	// Pebble always has a log, but would start without it.
	if marked && !has(logSuffix) {
		return fmt.Errorf("%w: %s has lost its %s files", store.ErrDamaged, pebbleFolder, logSuffix)
	}
	settings := pebbleOptions(options)
	settings.FS, settings.Lock, settings.ErrorIfNotExists = s.guard, s.lock, has(logSuffix) || has(".sst")
	s.db, err = pebble.Open(s.path(pebbleFolder), settings)
	if errors.Is(err, pebble.ErrDBDoesNotExist) || errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return err
}

// checkFormat reports whether the folder is marked as a store, and refuses a format it cannot read.
func (s *Store) checkFormat() (bool, error) {
	text, err := s.readFile(formatFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatText, &format); err != nil || format < 1 {
		return false, fmt.Errorf("%w: %s holds %.100q", store.ErrDamaged, formatFile, text)
	}
	if format > Format {
		return false, fmt.Errorf("it has format %d, and this Weir reads formats up to %d; run a newer Weir", format, Format)
	}
	return true, nil
}

func (s *Store) dropSpilled() error {
	from, to := newKey(spaceSpilledRef), newKey(spaceSpilledValue+1)
	found := false
	err := walk(s.db, from, to, func(key, []byte) (bool, error) {
		found = true
		return false, nil
	})
	if err != nil || !found {
		return err
	}
	s.sweeper.spilled.Store(true)
	return s.db.DeleteRange(from, to, pebble.NoSync)
}

// Space implements store.Store.
func (s *Store) Space() (store.Space, error) {
	usage, err := s.fs.GetDiskUsage(s.dir)
	space := store.Space{Free: int64(usage.AvailBytes), Total: int64(usage.TotalBytes)}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.journals {
		space.Retained += j.weight()
	}
	return space, err
}

// Close implements store.Store.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = errors.Join(s.db.Close(), s.guard.err())
	}
	if s.opened && err == nil {
		err = s.seal()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

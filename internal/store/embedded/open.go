// Package embedded is the store that lives in a folder, on Pebble.
package embedded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"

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
}

// Store implements store.Store.
type Store struct {
	db   *pebble.DB
	lock *pebble.Lock
	fs   vfs.FS
	dir  string

	writer writer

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
	s := &Store{fs: options.FS, dir: dir}
	defer func() {
		if err != nil {
			err = fmt.Errorf("open the store in %s: %w", dir, errors.Join(err, s.Close()))
		}
	}()
	path := s.fs.PathJoin(dir, pebbleFolder)
	if err := s.fs.MkdirAll(path, 0o700); err != nil {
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
	names, err := s.fs.List(path)
	if err != nil {
		return nil, err
	}
	settings := pebbleOptions(options)
	settings.Lock = s.lock
	settings.ErrorIfNotExists = marked || slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ".sst") })
	if s.db, err = pebble.Open(path, settings); errors.Is(err, pebble.ErrDBDoesNotExist) || pebble.IsCorruptionError(err) {
		return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	} else if err != nil {
		return nil, err
	}
	if !marked {
		if err := s.writeFormat(); err != nil {
			return nil, err
		}
	}
	s.writer.batch = s.db.NewBatch(pebble.WithMaxRetainedSizeBytes(4 << 20))
	return s, errors.Join(s.dropSpilled(), s.loadCounts(), s.loadJournals())
}

// checkFormat reports whether the folder is marked as a store, and refuses a format it cannot read.
func (s *Store) checkFormat() (bool, error) {
	file, err := s.fs.Open(s.fs.PathJoin(s.dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	text, err := io.ReadAll(io.LimitReader(file, 100))
	if err = errors.Join(err, file.Close()); err != nil {
		return false, err
	}
	var format int
	if _, err := fmt.Sscanf(string(text), formatText, &format); err != nil || format < 1 {
		return false, fmt.Errorf("%w: %s holds %q", store.ErrDamaged, formatFile, text)
	}
	if format > Format {
		return false, fmt.Errorf("it has format %d, and this Weir reads formats up to %d; run a newer Weir", format, Format)
	}
	return true, nil
}

func (s *Store) writeFormat() error {
	path := s.fs.PathJoin(s.dir, formatFile)
	file, err := s.fs.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, formatText, Format)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := s.fs.Rename(path+".new", path); err != nil {
		return err
	}
	// The folder's own entry in its parent must survive a power cut too.
	return errors.Join(s.syncFolder(s.dir), s.syncFolder(s.fs.PathDir(s.dir)))
}

func (s *Store) syncFolder(path string) error {
	folder, err := s.fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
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
		err = s.db.Close()
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Close())
	}
	return err
}

package embedded

import (
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const logSuffix = ".log"

// logGuard keeps a failure of the write-ahead log from Pebble, which would panic
// with its locks held and could then not be closed. From the first failure on,
// the logs on disk stay as they are, as after a power cut, and Store.apply
// reports it for every batch.
type logGuard struct {
	vfs.FS
	failure atomic.Pointer[error]
}

func (g *logGuard) err() error {
	if failure := g.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// try runs a change to the logs, unless one has failed.
func (g *logGuard) try(change func() error) {
	if g.err() != nil {
		return
	}
	if err := change(); err != nil {
		failure := err // so that only a failure allocates
		g.failure.CompareAndSwap(nil, &failure)
	}
}

func (g *logGuard) openLog(name string, open func() (vfs.File, error)) (file vfs.File, err error) {
	if !strings.HasSuffix(name, logSuffix) {
		return open()
	}
	g.try(func() error {
		if file, err = open(); err != nil {
			file = nil
			return err
		}
		file, err = padLog(file)
		return err
	})
	if file == nil {
		// A log after one that is cut short would make that one look damaged.
		file, err = vfs.NewMem().Create("unused", vfs.WriteCategoryUnspecified)
	}
	return guardedLog{file, g}, err
}

func (g *logGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.openLog(name, func() (vfs.File, error) { return g.FS.Create(name, category) })
}

func (g *logGuard) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return g.openLog(name, func() (vfs.File, error) { return g.FS.ReuseForWrite(old, name, category) })
}

func (g *logGuard) Remove(name string) error {
	if g.err() != nil && strings.HasSuffix(name, logSuffix) {
		return nil
	}
	return g.FS.Remove(name)
}

type guardedLog struct {
	vfs.File
	guard *logGuard
}

func (l guardedLog) Write(data []byte) (int, error) {
	l.guard.try(func() error {
		_, err := l.File.Write(data)
		return err
	})
	return len(data), nil
}

func (l guardedLog) Sync() error {
	l.guard.try(l.File.Sync)
	return nil
}

func (l guardedLog) SyncData() error {
	l.guard.try(l.File.SyncData)
	return nil
}

package embedded

import "github.com/cockroachdb/pebble/v2/vfs"

const (
	padStep = 256 << 10
	// smallWrite is the size from which padding, which writes the space twice, stops paying.
	smallWrite = 16 << 10
)

var padding [padStep]byte

// paddedLog writes zeros ahead of small writes. A sync that grows the file must
// also write its metadata, which takes half as long again. Pebble avoids that by
// reusing old logs, but a quiet broker is slow to have any.
type paddedLog struct {
	vfs.File
	// offset is where the next write goes, and size how long the file is.
	offset, size int64
	// unsynced is the bytes written since the last sync.
	unsynced int
}

func padLog(file vfs.File) (vfs.File, error) {
	info, err := file.Stat()
	if err != nil {
		return file, err
	}
	return &paddedLog{File: file, size: info.Size()}, nil
}

func (l *paddedLog) Write(data []byte) (int, error) {
	n, err := l.File.Write(data)
	l.offset, l.unsynced = l.offset+int64(n), l.unsynced+n
	return n, err
}

func (l *paddedLog) SyncData() error {
	if l.offset > l.size && l.unsynced < smallWrite {
		if _, err := l.WriteAt(padding[:], l.offset); err != nil {
			return err
		}
		l.size = l.offset + padStep
	}
	l.unsynced = 0
	return l.File.SyncData()
}

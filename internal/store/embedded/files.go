package embedded

import (
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func (s *Store) path(name string) string { return s.fs.PathJoin(s.dir, name) }

func (s *Store) readFile(name string) ([]byte, error) {
	file, err := s.fs.Open(s.path(name))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// writeFile replaces a file durably, all at once.
func (s *Store) writeFile(name, text string) error {
	file, err := s.fs.Create(s.path(name+".new"), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := s.fs.Rename(s.path(name+".new"), s.path(name)); err != nil {
		return err
	}
	return s.syncFolder(s.dir)
}

// makeFolder makes a folder and its parents, so that each survives a power cut.
func (s *Store) makeFolder(path string) error {
	parent := s.fs.PathDir(path)
	if _, err := s.fs.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := s.makeFolder(parent); err != nil {
		return err
	}
	if err := s.fs.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return s.syncFolder(parent)
}

func (s *Store) syncFolder(path string) error {
	folder, err := s.fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

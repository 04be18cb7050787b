package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/weirmq/weir/internal/store"
)

// sealFile describes, after a clean stop, the files whose damage Pebble would take
// for a write cut short by a crash: it would start from an earlier state, and
// delete the tables that came after. Each line is a log and its size, or a
// manifest and its checksum.
const sealFile = "SEAL"

func (s *Store) describeFiles() (lines []string, err error) {
	names, err := s.fs.List(s.path(pebbleFolder))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		name = pebbleFolder + "/" + name
		switch {
		case strings.HasSuffix(name, logSuffix):
			info, err := s.fs.Stat(s.path(name))
			if err != nil {
				return nil, err
			}
			lines = append(lines, fmt.Sprintf("%s %d\n", name, info.Size()))
		case strings.Contains(name, "/MANIFEST-"):
			data, err := s.readFile(name)
			if err != nil {
				return nil, err
			}
			lines = append(lines, fmt.Sprintf("%s %016x\n", name, xxhash.Sum64(data)))
		}
	}
	return lines, nil
}

func (s *Store) seal() error {
	lines, err := s.describeFiles()
	if err != nil {
		return err
	}
	return s.writeFile(sealFile, strings.Join(lines, ""))
}

// breakSeal checks the files against the seal, if there is one, and removes it.
func (s *Store) breakSeal() error {
	sealed, err := s.readFile(sealFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	lines, err := s.describeFiles()
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(sealed)) {
		if !slices.Contains(lines, line) {
			name, _, _ := strings.Cut(line, " ")
			return fmt.Errorf("%w: %s has changed or gone since Weir stopped; restore the whole folder from a backup", store.ErrDamaged, name)
		}
	}
	return errors.Join(s.fs.Remove(s.path(sealFile)), s.syncFolder(s.dir))
}

// Package textfile reads text as people save it, and names the line of a mistake.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText is the cause of an error for input in some other encoding, or in none.
var ErrNotText = errors.New("not UTF-8 text")

// IsText reports whether data is UTF-8 without NUL, which would betray binary data or unmarked UTF-16.
func IsText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// Decode drops a byte-order mark, and turns the UTF-16 that one announces into UTF-8. It waits for the first byte.
func Decode(in io.Reader) io.Reader {
	buffered := bufio.NewReader(in)
	// The decoder waits for three bytes, which would hold back a pipe's short first line.
	if first, err := buffered.Peek(1); err == nil && first[0] < utf8.RuneSelf {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// Lines reads lines that end in LF, CRLF or CR, and skips blank ones.
type Lines struct {
	// Number is that of the line last read, from 1.
	Number int

	scanner *bufio.Scanner
	limit   int
	// afterCR is set while a line feed would only complete the last line's ending.
	afterCR bool
	// searched is how much of the unfinished line is known to hold no ending.
	searched int
}

// NewLines reads lines of up to limit bytes.
func NewLines(in io.Reader, limit int) *Lines {
	l := &Lines{scanner: bufio.NewScanner(in), limit: limit}
	l.scanner.Buffer(make([]byte, min(64<<10, limit)), limit+len("\n\n"))
	l.scanner.Split(l.split)
	return l
}

func (l *Lines) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if l.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	end := max(start, l.searched)
	for end < len(data) && data[end] != '\n' && data[end] != '\r' {
		end++
	}
	switch {
	case end-start > l.limit:
		return 0, nil, fmt.Errorf("line %d is longer than the limit of %d bytes", l.Number+1, l.limit)
	case end < len(data):
		l.afterCR, l.searched = data[end] == '\r', 0
		return end + 1, data[start:end], nil
	case atEOF && end > start:
		l.searched = 0
		return end, data[start:], nil
	}
	l.searched = end
	return 0, nil, nil
}

// Next returns the next line, which is valid until the next call, or io.EOF.
func (l *Lines) Next() ([]byte, error) {
	// After a failed read the scanner offers what it has, which may be half a line.
	for l.scanner.Scan() && l.scanner.Err() == nil {
		l.Number++
		if line := l.scanner.Bytes(); len(bytes.TrimSpace(line)) > 0 {
			return line, nil
		}
	}
	if err := l.scanner.Err(); err != nil {
		return nil, err
	}
	return nil, io.EOF
}

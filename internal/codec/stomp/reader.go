package stomp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// ErrFraming marks input that is not a frame, or is past a limit. The start of
// the next frame is then unknown, so the connection must end.
var ErrFraming = errors.New("bad STOMP frame")

func framing(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrFraming, fmt.Sprintf(format, args...))
}

// Limits bound one frame.
type Limits struct {
	// Line is the most bytes in a header line, with its line end.
	Line int
	// Headers is the most header lines.
	Headers int
	// Head is the most bytes in all header lines together.
	Head int
	// Body is the most bytes in a body.
	Body int
}

// DefaultLimits returns the limits of a new Reader.
func DefaultLimits() Limits {
	return Limits{Line: 64 << 10, Headers: 1000, Head: 256 << 10, Body: 64 << 20}
}

const (
	maxCommand = 16
	// keptHead is the largest head buffer that a Reader holds on to between frames.
	keptHead = 4 << 10
)

// Reader reads frames. Its exported fields may be changed between frames.
type Reader struct {
	Version Version
	Limits  Limits

	in    *bufio.Reader
	head  []byte
	frame Frame
}

// NewReader returns a Reader at V10, with the default limits.
func NewReader(in *bufio.Reader) *Reader { return &Reader{in: in, Limits: DefaultLimits()} }

// Read returns the next frame, or io.EOF if the input ends between frames.
// Line ends with nothing buffered behind them give a frame whose Command is
// Beat, so that the caller can flush before Read blocks.
//
// The Frame and its Headers slice are reused by the next Read; the strings and
// the Body are the caller's to keep. With an error, the frame holds the headers
// if they were complete, so that an ERROR can name the receipt.
func (r *Reader) Read() (*Frame, error) {
	f := &r.frame
	*f = Frame{Headers: f.Headers[:0]}
	if _, err := r.in.Peek(1); err != nil {
		return f, err
	}
	if r.skipLineEnds(); r.in.Buffered() == 0 {
		return f, nil
	}
	err := r.readHead(f)
	if err == nil {
		err = r.readBody(f)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	r.skipLineEnds()
	return f, err
}

// buffered returns the bytes that can be had without waiting.
func (r *Reader) buffered() []byte {
	data, _ := r.in.Peek(r.in.Buffered()) // cannot fail
	return data
}

func (r *Reader) discard(n int) { _, _ = r.in.Discard(n) } // cannot fail for buffered bytes

// arrived is buffered, after waiting for at least one byte.
func (r *Reader) arrived() ([]byte, error) {
	_, err := r.in.Peek(1)
	return r.buffered(), err
}

func (r *Reader) skipLineEnds() {
	data, n := r.buffered(), 0
	for n < len(data) && (data[n] == '\n' || data[n] == '\r') {
		n++
	}
	r.discard(n)
}

// readCommand goes byte by byte, so that another protocol is refused without waiting for a line end.
func (r *Reader) readCommand() error {
	for r.head = r.head[:0]; ; {
		c, err := r.in.ReadByte()
		if err != nil || c == '\n' {
			return err
		}
		if r.head = append(r.head, c); len(r.head) > maxCommand || (c < 'A' || c > 'Z') && c != '\r' {
			return framing("%q is not the start of a command", r.head)
		}
	}
}

func (r *Reader) readHead(f *Frame) error {
	if err := r.readCommand(); err != nil {
		return err
	}
	commandEnd := len(r.head)
	if err := r.readLines(); err != nil {
		return err
	}
	head := string(r.head) // the one allocation that every header shares
	if cap(r.head) > keptHead {
		r.head = nil
	}
	f.Command, head = strings.TrimSuffix(head[:commandEnd], "\r"), head[commandEnd:]
	escaped := r.Version.escaping(f.Command) > V10 && strings.IndexByte(head, '\\') >= 0
	for line := range strings.Lines(head) {
		line = strings.TrimSuffix(line[:len(line)-1], "\r")
		colon := strings.IndexByte(line, ':')
		if colon < 0 {
			return framing("the header line %.64q has no colon", line)
		}
		header := Header{line[:colon], line[colon+1:]}
		if escaped {
			header = Header{unescape(header.Name), unescape(header.Value)}
		}
		f.Headers = append(f.Headers, header)
	}
	// Only 1.0 allows padding. A later client's CONNECT may have a passcode that ends in a space.
	if r.Version == V10 && f.Get("accept-version") == "" {
		for i, header := range f.Headers {
			f.Headers[i] = Header{strings.TrimSpace(header.Name), strings.TrimSpace(header.Value)}
		}
	}
	return nil
}

// readLines adds the header lines to head, and consumes the blank line after them.
func (r *Reader) readLines() error {
	first, count := len(r.head), 0
	for start := first; ; {
		data, err := r.arrived()
		if err != nil {
			return err
		}
		end := bytes.IndexByte(data, '\n')
		if end >= 0 {
			data = data[:end+1]
		}
		switch {
		case len(r.head)-start+len(data) > r.Limits.Line:
			return framing("a header line is longer than the limit of %d bytes", r.Limits.Line)
		case len(r.head)-first+len(data) > r.Limits.Head:
			return framing("the headers are longer than the limit of %d bytes", r.Limits.Head)
		case bytes.IndexByte(data, 0) >= 0:
			return framing("a NUL comes before the blank line that ends the headers")
		}
		r.head = append(r.head, data...)
		if r.discard(len(data)); end < 0 {
			continue
		}
		if line := string(r.head[start:min(start+2, len(r.head))]); line == "\n" || line == "\r\n" {
			r.head = r.head[:start]
			return nil
		}
		if count++; count > r.Limits.Headers {
			return framing("there are more than %d headers", r.Limits.Headers)
		}
		start = len(r.head)
	}
}

// As in ActiveMQ, a backslash that starts no escape stands for itself.
var unescaper = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\c`, ":", `\r`, "\r")

func unescape(text string) string {
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	return unescaper.Replace(text)
}

func (r *Reader) readBody(f *Frame) (err error) {
	// Some clients copy all of a MESSAGE's headers, content-length too, into their ACK.
	length, sized := f.Lookup(contentLength)
	if !sized || f.Command != Send && f.Command != Message && f.Command != Error {
		f.Body, err = r.readToNUL()
		return err
	}
	size, err := strconv.ParseUint(strings.TrimSpace(length), 10, 63)
	if err != nil {
		return framing("content-length is %.64q, not a count of bytes", length)
	}
	if size > uint64(r.Limits.Body) {
		return framing("a body of %d bytes is above the limit of %d", size, r.Limits.Body)
	}
	f.Sized = true
	f.Body, err = r.readSized(int(size))
	return err
}

// readSized lets the body grow as bytes arrive, not by what the frame claims.
func (r *Reader) readSized(size int) ([]byte, error) {
	body := []byte{}
	for len(body) < size {
		data, err := r.arrived()
		if err != nil {
			return nil, err
		}
		grown := make([]byte, min(size, max(8*(len(body)+len(data)), r.in.Size())))
		if _, err := io.ReadFull(r.in, grown[copy(grown, body):]); err != nil {
			return nil, err
		}
		body = grown
	}
	if c, err := r.in.ReadByte(); err != nil {
		return nil, err
	} else if c != 0 {
		return nil, framing("no NUL follows the %d bytes that content-length announced", size)
	}
	return body, nil
}

func (r *Reader) readToNUL() ([]byte, error) {
	body := []byte{}
	for {
		data, err := r.arrived()
		if err != nil {
			return nil, err
		}
		data, _, ended := bytes.Cut(data, []byte{0})
		size := len(body) + len(data)
		if size > r.Limits.Body {
			return nil, framing("a body is longer than the limit of %d bytes", r.Limits.Body)
		}
		if !ended && size > cap(body) {
			// Doubling leaves less garbage behind a long body than append's small steps do.
			body = append(make([]byte, 0, min(2*size, r.Limits.Body)), body...)
		}
		body = append(body, data...)
		if r.discard(len(data)); ended {
			r.discard(1)
			return body, nil
		}
	}
}

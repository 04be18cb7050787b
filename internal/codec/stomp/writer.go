package stomp

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escapes gives what each version writes for the bytes that would break a
// header. Where a version has no escape, the reader sees a visible stand-in.
// A colon is escaped only where appendText is told to.
var escapes = [...][utf8.RuneSelf]string{
	V10: {0: "\uFFFD", '\n': `\n`, '\r': `\r`, ':': `\c`},
	V11: {0: "\uFFFD", '\n': `\n`, '\r': `\\r`, ':': `\c`, '\\': `\\`},
	V12: {0: "\uFFFD", '\n': `\n`, '\r': `\r`, ':': `\c`, '\\': `\\`},
}

// needsCare marks the bytes that some version escapes, and those that must be checked for being UTF-8.
var needsCare = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= utf8.RuneSelf || escapes[V12][c] != ""
	}
	return table
}()

func appendText(dst []byte, v Version, text string, escapeColon bool) []byte {
	start, checked := 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case !needsCare[c]:
		case c >= utf8.RuneSelf:
			if !checked && !utf8.ValidString(text[i:]) {
				return appendText(dst, v, strings.ToValidUTF8(text[start:], "\uFFFD"), escapeColon)
			}
			checked = true
		case escapes[v][c] != "" && (c != ':' || escapeColon):
			dst = append(append(dst, text[start:i]...), escapes[v][c]...)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

// writer appends one frame.
type writer struct {
	buf     []byte
	version Version
}

func newWriter(dst []byte, v Version, command string) writer {
	return writer{append(append(dst, command...), '\n'), v.escaping(command)}
}

// own writes a header whose name is a constant.
func (w *writer) own(name, value string) {
	w.buf = append(append(w.buf, name...), ':')
	w.value(value)
}

func (w *writer) value(value string) {
	w.buf = append(appendText(w.buf, w.version, value, w.version > V10), '\n')
}

// optional writes a header whose name is a constant, unless its value is empty.
func (w *writer) optional(name, value string) {
	if value != "" {
		w.own(name, value)
	}
}

func (w *writer) number(name string, n int64) {
	w.buf = append(strconv.AppendInt(append(append(w.buf, name...), ':'), n, 10), '\n')
}

// foreign writes a header of any name but content-length, which is end's to
// write, in whatever spelling a lenient client might take for it.
func (w *writer) foreign(name, value string) {
	if bare := strings.TrimSpace(name); bare != "" && !strings.EqualFold(bare, contentLength) {
		w.buf = append(appendText(w.buf, w.version, name, true), ':')
		w.value(value)
	}
}

func (w *writer) end(body []byte, sized bool) []byte {
	if sized {
		w.number(contentLength, int64(len(body)))
	}
	return append(append(append(w.buf, '\n'), body...), 0)
}

func hasNUL(body []byte) bool { return bytes.IndexByte(body, 0) >= 0 }

// AppendFrame appends f, whose Command must be one of this package's. No header
// or body can add a header or end the frame: content-length is written only
// from the body, when f.Sized is set or the body holds a NUL, and a byte that
// the version cannot escape gets a visible stand-in.
func AppendFrame(dst []byte, v Version, f *Frame) []byte {
	if f.Command == Beat {
		return AppendBeat(dst)
	}
	w := newWriter(dst, v, f.Command)
	for _, header := range f.Headers {
		w.foreign(header.Name, header.Value)
	}
	return w.end(f.Body, f.Sized || hasNUL(f.Body))
}

// AppendBeat appends a heart-beat.
func AppendBeat(dst []byte) []byte { return append(dst, '\n') }

// AppendReceipt appends the RECEIPT for a frame's receipt header.
func AppendReceipt(dst []byte, v Version, receipt string) []byte {
	w := newWriter(dst, v, Receipt)
	w.own("receipt-id", receipt)
	return w.end(nil, false)
}

// AppendError appends an ERROR with the cause in both its message header and
// its body. receipt is the failed frame's receipt header, or "".
func AppendError(dst []byte, v Version, cause, receipt string, more ...Header) []byte {
	w := newWriter(dst, v, Error)
	w.own("message", cause)
	w.optional("receipt-id", receipt)
	w.own("content-type", "text/plain")
	for _, header := range more {
		w.foreign(header.Name, header.Value)
	}
	return w.end([]byte(cause), true)
}

// AppendBrowseEnd appends the empty MESSAGE that follows a browser's last.
func AppendBrowseEnd(dst []byte, v Version, subscription, destination string) []byte {
	w := newWriter(dst, v, Message)
	w.own("browser", "end")
	w.own(headerMessageID, "0")
	w.optional(headerSubscription, subscription)
	w.own(headerDestination, destination)
	return w.end(nil, false)
}

// CutWritten splits the first frame, or beat, from whole ones that this package has appended.
func CutWritten(data []byte) (frame, rest []byte) {
	end := 1
	if data[0] != '\n' {
		blank := bytes.Index(data, []byte("\n\n"))
		// A content-length header is always the last.
		last := data[bytes.LastIndexByte(data[:blank], '\n')+1 : blank]
		if length, sized := bytes.CutPrefix(last, []byte(contentLength+":")); sized {
			size, _ := strconv.Atoi(string(length)) // end wrote it
			end += blank + 2 + size
		} else {
			end += bytes.IndexByte(data, 0)
		}
	}
	return data[:end], data[end:]
}

// Package stomp turns STOMP 1.0 to 1.2, in ActiveMQ's dialect, into frames and
// back, for a server or a client. It holds no connection state.
//
// A [Reader] yields frames and [AppendFrame] writes them. Both need the
// [Version] that [Negotiate] picked, since escaping differs between versions.
// [Names] translates destinations for one connection. [DecodeMessage] turns a
// SEND or MESSAGE frame into an envelope, and [AppendMessage] and [AppendSend]
// do the reverse, given the body as [ContentOf] renders it.
package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The commands.
const (
	Connect     = "CONNECT"
	Stomp       = "STOMP"
	Send        = "SEND"
	Subscribe   = "SUBSCRIBE"
	Unsubscribe = "UNSUBSCRIBE"
	Ack         = "ACK"
	Nack        = "NACK"
	Begin       = "BEGIN"
	Commit      = "COMMIT"
	Abort       = "ABORT"
	Disconnect  = "DISCONNECT"

	Connected = "CONNECTED"
	Message   = "MESSAGE"
	Receipt   = "RECEIPT"
	Error     = "ERROR"

	// Beat is the Command of a heart-beat, which is no more than a line end.
	Beat = ""
)

const contentLength = "content-length"

// Header is one header, unescaped.
type Header struct{ Name, Value string }

// Frame is one frame.
type Frame struct {
	Command string
	// Headers are in the order sent. Of a repeated name, the first counts.
	Headers []Header
	Body    []byte
	// Sized says that a content-length header delimits the body, which marks it as bytes, not text.
	Sized bool
}

// Lookup returns the first value of the named header.
func (f *Frame) Lookup(name string) (value string, ok bool) {
	for i := range f.Headers {
		if f.Headers[i].Name == name {
			return f.Headers[i].Value, true
		}
	}
	return "", false
}

// Get returns the first value of the named header, or "".
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// Require is Get for a header that must be there and not be empty.
func (f *Frame) Require(name string) (string, error) {
	if value := f.Get(name); value != "" {
		return value, nil
	}
	return "", fmt.Errorf("%s needs the header %s", f.Command, name)
}

// Flag reports whether the named header is "true", in any case.
func (f *Frame) Flag(name string) bool { return isTrue(f.Get(name)) }

func isTrue(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "true") }

// Version is a version of STOMP.
type Version uint8

// The versions. A connection is at V10 until its CONNECT has been answered.
const (
	V10 Version = iota
	V11
	V12
)

var versionNames = [...]string{V10: "1.0", V11: "1.1", V12: "1.2"}

// Versions lists every version, for an accept-version header or a refusal's version header.
const Versions = "1.0,1.1,1.2"

func (v Version) String() string { return versionNames[v] }

// escaping returns the version whose escapes apply to a command.
func (v Version) escaping(command string) Version {
	if command == Connect || command == Stomp || command == Connected {
		return V10
	}
	return v
}

// Negotiate picks the highest version in CONNECT's accept-version header, or
// reads CONNECTED's version header. An empty one means V10.
func Negotiate(offer string) (Version, error) {
	best, found := V10, strings.TrimSpace(offer) == ""
	for name := range strings.SplitSeq(offer, ",") {
		for v := V10; v <= V12; v++ {
			if strings.TrimSpace(name) == v.String() {
				best, found = max(best, v), true
			}
		}
	}
	if !found {
		return V10, fmt.Errorf("none of the versions %.64q is supported; these are: %s", offer, Versions)
	}
	return best, nil
}

// HeartBeat is one side's heart-beat header. A zero means no beats.
type HeartBeat struct {
	// Sends is the shortest interval at which this side can beat.
	Sends time.Duration
	// Wants is the interval at which it would like beats.
	Wants time.Duration
}

// ParseHeartBeat reads a heart-beat header. An empty one means no beats.
func ParseHeartBeat(header string) (HeartBeat, error) {
	if header == "" {
		return HeartBeat{}, nil
	}
	first, second, _ := strings.Cut(header, ",")
	sends, errSends := strconv.ParseUint(strings.TrimSpace(first), 10, 32)
	wants, errWants := strconv.ParseUint(strings.TrimSpace(second), 10, 32)
	if errSends != nil || errWants != nil {
		return HeartBeat{}, fmt.Errorf("heart-beat is %.64q, not two counts of milliseconds", header)
	}
	return HeartBeat{time.Duration(sends) * time.Millisecond, time.Duration(wants) * time.Millisecond}, nil
}

func (h HeartBeat) String() string {
	return fmt.Sprintf("%d,%d", h.Sends.Milliseconds(), h.Wants.Milliseconds())
}

// Agree returns the intervals at which this side must send beats and may expect them, or 0 for never.
func (h HeartBeat) Agree(peer HeartBeat) (send, expect time.Duration) {
	if h.Sends > 0 && peer.Wants > 0 {
		send = max(h.Sends, peer.Wants)
	}
	if h.Wants > 0 && peer.Sends > 0 {
		expect = max(h.Wants, peer.Sends)
	}
	return send, expect
}

package openwire

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/weirmq/weir/internal/message"
)

const magic = "ActiveMQ"

// HandshakeSize is how many bytes of a stream IsHandshake needs.
const HandshakeSize = PrefixSize + 1 + len(magic)

// maxOptionsSize bounds the encoded options. Clients send a few hundred bytes.
const maxOptionsSize = 64 << 10

// IsHandshake reports whether a stream that starts with these bytes is OpenWire.
func IsHandshake(first []byte) bool {
	return len(first) >= HandshakeSize && typeCode(first[PrefixSize]) == typeWireFormatInfo &&
		string(first[PrefixSize+1:HandshakeSize]) == magic
}

// WireFormatInfo is the first command from each side, and says what it can do.
type WireFormatInfo struct {
	Header
	Version int
	Options message.Map
}

func (i *WireFormatInfo) fields(c *coder) {
	for _, want := range []byte(magic) {
		if c.octet(want) != want {
			c.fail("it does not start with %q", magic)
		}
	}
	version := int32(i.Version)
	c.int32(&version)
	options, err := message.NewProperties(i.Options)
	if options = c.view(options); len(options) > maxOptionsSize {
		c.fail("its options take %d bytes, more than the limit of %d", len(options), maxOptionsSize)
	} else if c.reading {
		i.Version = int(version)
		i.Options, err = message.DecodeMap(bytes.Clone(options))
	}
	if err != nil {
		c.fail("its options are malformed: %w", err)
	}
}

// Options are what one side offers, or what both have agreed.
type Options struct {
	// Version is the newest version to speak. Zero means MaxVersion.
	Version int
	// MaxFrameSize is in bytes, without the size prefix. Zero means no limit.
	MaxFrameSize int64
	// MaxInactivity is how long a link may be silent. Zero turns keep-alive off.
	MaxInactivity time.Duration
	// InitialDelay is the time before the first check for silence.
	InitialDelay time.Duration
}

const (
	keyMaxFrameSize  = "MaxFrameSize"
	keyMaxInactivity = "MaxInactivityDuration"
	// Java and C++ clients misspell this key, and .NET clients do not.
	keyInitialDelay    = "MaxInactivityDurationInitalDelay"
	keyInitialDelayNMS = "MaxInactivityDurationInitialDelay"
)

func (o Options) version() int { return min(cmp.Or(o.Version, MaxVersion), MaxVersion) }

// Info returns the command that offers o. A feature is used only if both sides
// offer it, so this turns off all that the package does not implement.
func (o Options) Info() *WireFormatInfo {
	// Clients cast these values, so each must have just this type.
	return &WireFormatInfo{Version: o.version(), Options: message.Map{
		{Name: "TightEncodingEnabled", Value: false},
		{Name: "CacheEnabled", Value: false},
		{Name: "CacheSize", Value: int32(0)},
		{Name: "StackTraceEnabled", Value: false},
		{Name: "SizePrefixDisabled", Value: false},
		{Name: "TcpNoDelayEnabled", Value: true},
		{Name: keyMaxFrameSize, Value: cmp.Or(o.MaxFrameSize, math.MaxInt64)},
		{Name: "MaxFrameSizeEnabled", Value: o.MaxFrameSize > 0},
		{Name: keyMaxInactivity, Value: o.MaxInactivity.Milliseconds()},
		{Name: keyInitialDelay, Value: o.InitialDelay.Milliseconds()},
		{Name: keyInitialDelayNMS, Value: o.InitialDelay.Milliseconds()},
		{Name: "ProviderName", Value: "Weir"},
	}}
}

// Negotiate returns what the peer arrives at too, once it has seen ours.Info():
// the lower of each pair of values.
func Negotiate(peer *WireFormatInfo, ours Options) (Options, error) {
	agreed := Options{
		Version:       min(peer.Version, ours.version()),
		MaxFrameSize:  ours.MaxFrameSize,
		MaxInactivity: shorter(ours.MaxInactivity, peer.number(keyMaxInactivity)),
		InitialDelay:  shorter(ours.InitialDelay, cmp.Or(peer.number(keyInitialDelay), peer.number(keyInitialDelayNMS))),
	}
	if agreed.Version < MinVersion {
		return Options{}, fmt.Errorf("OpenWire version %d is too old: versions %d to %d are supported, so use a client from ActiveMQ 5.8 or later",
			agreed.Version, MinVersion, MaxVersion)
	}
	if size := peer.number(keyMaxFrameSize); size > 0 && size < cmp.Or(ours.MaxFrameSize, math.MaxInt64) {
		agreed.MaxFrameSize = size
	}
	return agreed, nil
}

// shorter compares in milliseconds, since the peer's may overflow a Duration.
func shorter(ours time.Duration, peerMillis int64) time.Duration {
	return time.Duration(max(min(ours.Milliseconds(), peerMillis), 0)) * time.Millisecond
}

// number returns a whole-number option, or 0 if there is none.
func (i *WireFormatInfo) number(key string) int64 {
	value, _ := i.Options.Get(key)
	switch n := value.(type) {
	case int64:
		return n
	case int32:
		return int64(n)
	}
	return 0
}

// Package units reads and writes sizes and durations as people type them.
package units

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"
)

// Size is a number of bytes, written as 256MiB or 4GB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 512MiB or 4GB", text)
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }

// Duration is a length of time that is not negative, written as 500ms, 2h30m, 30d or forever.
type Duration time.Duration

// Forever is the longest Duration.
const Forever = Duration(math.MaxInt64)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	if string(text) == "forever" {
		*d = Forever
		return nil
	}
	parsed, err := str2duration.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a length of time such as 500ms, 2h30m or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d Duration) String() string {
	if d == Forever {
		return "forever"
	}
	const day = Duration(24 * time.Hour)
	if d > 0 && d%day == 0 { // people write 30d, not 4w2d
		return fmt.Sprintf("%dd", d/day)
	}
	return str2duration.String(time.Duration(d))
}

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/units"
)

var errEmptyRule = errors.New("--where is empty; leave it out to choose every message")

// selectionFlags choose messages, for browsing and for repairs. Each narrows the choice.
type selectionFlags struct {
	Where *string  `placeholder:"RULE" help:"Only the messages that match a rule."`
	ID    []string `placeholder:"ID" help:"Only the messages with these ids; may be repeated, or a list with commas."`
	Since moment   `placeholder:"TIME" help:"Only those sent at or after a time: 2027-01-02T15:04:05Z, a date in UTC, or 2h for two hours ago."`
	Until moment   `placeholder:"TIME" help:"Only those sent before a time."`
	Limit *int     `short:"n" aliases:"count" placeholder:"N" help:"At most this many."`
}

// Validate refuses the empty values that a script's unset variable gives, which would choose every message.
func (f *selectionFlags) Validate(parsed *kong.Context) error {
	if f.Where != nil && strings.TrimSpace(*f.Where) == "" {
		return errEmptyRule
	}
	if len(f.ID) == 0 && slices.ContainsFunc(parsed.Path, func(step *kong.Path) bool { return step.Flag != nil && step.Flag.Name == "id" }) {
		return errors.New("--id is empty; leave it out to choose every message")
	}
	for _, id := range f.ID {
		if _, err := strconv.ParseUint(id, 10, 64); err != nil {
			return fmt.Errorf("--id: %q is not a message's id, which is a number", id)
		}
	}
	if f.Limit != nil && *f.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	return nil
}

func valueOf[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// moment is a time, or a length of time before now.
type moment time.Time

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *moment) UnmarshalText(text []byte) error {
	var ago units.Duration
	if ago.UnmarshalText(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)).UTC())
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, string(text)); err == nil {
			*m = moment(at.UTC())
			return nil
		}
	}
	return fmt.Errorf("%q is not a time such as 2027-01-02T15:04:05Z, 2027-01-02 or 2h", text)
}

func (m moment) String() string {
	if time.Time(m).IsZero() {
		return ""
	}
	return time.Time(m).Format(time.RFC3339Nano)
}

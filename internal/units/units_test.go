package units_test

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/units"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]units.Size{"0": 0, "512": 512, "256MiB": 256 << 20, "4GB": 4e9, "1.5 kib": 1536} {
		var got units.Size
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %d (%v), want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "big", "-1MiB", "5 parsecs", "9EiB", "99999EB"} {
		if err := new(units.Size).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), "not a size such as") {
			t.Errorf("%q gave the error %v", text, err)
		}
	}
	if got := units.Size(32 << 20).String(); got != "32 MiB" {
		t.Errorf("32 MiB is written as %q", got)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "2h30m": 150 * time.Minute, "1.5s": 1500 * time.Millisecond,
		"30d": 720 * time.Hour, "1w": 168 * time.Hour, "forever": time.Duration(units.Forever),
	} {
		var got units.Duration
		if err := got.UnmarshalText([]byte(text)); err != nil || time.Duration(got) != want {
			t.Errorf("%q is %v (%v), want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "soon", "-1s", "1y", "999999999d", "100000d100000d"} {
		if err := new(units.Duration).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), "not a length of time such as") {
			t.Errorf("%q gave the error %v", text, err)
		}
	}
}

func TestDurationsReadBackAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := units.Duration(rapid.Int64Min(0).Draw(t, "nanoseconds"))
		text, err := want.MarshalText()
		if err != nil {
			t.Fatal(err)
		}
		var got units.Duration
		if err := got.UnmarshalText(text); err != nil || got != want {
			t.Fatalf("%d was written as %q and read as %d (%v)", want, text, got, err)
		}
	})
}

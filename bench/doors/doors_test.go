//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/units"
	"github.com/weirmq/weir/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.Main(m) }

func TestEveryDoorHasItsRows(t *testing.T) {
	o := options{Doors: []string{commandLine}, Sizes: []units.Size{100, 1 << 20}, Rounds: 1, Seconds: 0.02, Lines: 300, Weir: weirtest.Binary(t)}
	want := []string{"100 B | weir send --lines", "100 B | weir receive --count"}
	for door := range doors {
		o.Doors, want = append(o.Doors, door), append(want, "100 B | "+door, "1.0 MiB | "+door)
	}
	var table strings.Builder
	if err := o.run(t.Context(), &table); err != nil {
		t.Fatal(err)
	}
	for _, row := range want {
		if !strings.Contains(table.String(), "| "+row+" |") {
			t.Errorf("no row %q in\n%s", row, &table)
		}
	}
}

func TestCheckCatchesWrongBodies(t *testing.T) {
	sent := newSeries(100)
	fresh := sent
	first, second, third := sent.appendNext(nil), sent.appendNext(nil), sent.appendNext(nil)
	for name, body := range map[string][]byte{"repeated": first, "skipped": third, "cut": second[:99], "changed": append(second[:99:99], '!')} {
		received := fresh
		if err := received.check(first); err != nil {
			t.Fatal(err)
		}
		if received.check(body) == nil {
			t.Errorf("a %s message passed", name)
		}
	}
}

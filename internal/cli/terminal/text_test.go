package terminal_test

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/cli/terminal"
)

func TestTextCannotDriveTheTerminal(t *testing.T) {
	const text = "é \"q\" \x1b[2J\a\u009b\x9b\u202e\r\tx\r\n"
	if got, want := terminal.Line(text), `é "q" \x1b[2J\a\u009b\x9b\u202e\r\tx\r\n`; got != want {
		t.Errorf("Line gave %q, want %q", got, want)
	}
	if got, want := terminal.Block(text), `é "q" \x1b[2J\a\u009b\x9b\u202e\r`+"\tx\n"; got != want {
		t.Errorf("Block gave %q, want %q", got, want)
	}
}

func TestShortenCountsCharacters(t *testing.T) {
	for text, want := range map[string]string{"": "", "ééé": "ééé", "éééé": "éé…"} {
		if got := terminal.Shorten(text, 3); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestCellsCannotMakeRowsOrColumns(t *testing.T) {
	var out strings.Builder
	table := terminal.NewTable(&out, "A", "B")
	table.Row("x\ty\n", "")
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	if want := "A       B\nx\\ty\\n  -\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

// Package terminal writes for people: tables, progress and questions. Text that
// passes through it cannot move the cursor or change the terminal's state.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Size returns a terminal's columns and rows, or zeros for any other stream.
func Size(stream any) (columns, rows int) {
	if file, ok := stream.(*os.File); ok {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil {
			return columns, rows
		}
	}
	return 0, 0
}

// Line makes text safe to show on one line, with escapes such as \n and \x1b.
func Line(text string) string { return escape(text, "") }

// Block is Line, but keeps line breaks and tabs.
func Block(text string) string { return escape(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func escape(text, keep string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) && !strings.ContainsRune(keep, r) {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// Shorten cuts text to at most limit characters, and marks the cut.
func Shorten(text string, limit int) string {
	count, end := 0, 0
	for at := range text {
		if count++; count > limit {
			return text[:end] + "…"
		}
		end = at
	}
	return text
}

// Table aligns rows in columns. Nothing is written before Flush.
type Table struct{ columns *tabwriter.Writer }

// NewTable begins a table, with a row of headings if there are any.
func NewTable(out io.Writer, headings ...any) *Table {
	t := &Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.Row(headings...)
	}
	return t
}

// Row adds a row. An empty cell shows as a dash, so that every row splits into the same fields.
func (t *Table) Row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = Line(fmt.Sprint(cell)); texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
}

// Flush writes the rows added since the last Flush.
func (t *Table) Flush() error { return t.columns.Flush() }

// Section begins new columns, after a blank line.
func (t *Table) Section(headings ...any) {
	fmt.Fprintln(t.columns)
	t.Row(headings...)
}

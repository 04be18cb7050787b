package textfile_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirmq/weir/internal/cli/textfile"
)

func readLines(in io.Reader, limit int) string {
	var got strings.Builder
	for lines := textfile.NewLines(textfile.Decode(in), limit); ; {
		line, err := lines.Next()
		if err != nil {
			return got.String() + err.Error()
		}
		fmt.Fprintf(&got, "%d:%s|", lines.Number, line)
	}
}

func TestLinesKeepTheirNumbersHoweverTheyArrive(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "EOF",
		"a\n\n \t\n b \n":               "1:a|4: b |EOF",
		"a\r\n\r\nb\r\n":                "1:a|3:b|EOF",
		"a\r\rb":                        "1:a|3:b|EOF",
		"\uFEFFé\nb":                    "1:é|2:b|EOF",
		"\xff\xfe\xe9\x00\n\x00b\x00":   "1:é|2:b|EOF",
		"12345678\r\n12345678\r\n":      "1:12345678|2:12345678|EOF",
		"12345678\r\n123456789\r\nc":    "1:12345678|line 2 is longer than the limit of 8 bytes",
		"a\n" + strings.Repeat("x", 99): "1:a|line 2 is longer than the limit of 8 bytes",
	} {
		for _, in := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
			if got := readLines(in, 8); got != want {
				t.Errorf("%q from a %T gave %q, want %q", text, in, got, want)
			}
		}
	}
}

func TestFailedReadYieldsNoHalfLine(t *testing.T) {
	in := io.MultiReader(strings.NewReader("whole\nha"), iotest.ErrReader(errors.New("the disk failed")))
	if got, want := readLines(in, 100), "1:whole|the disk failed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

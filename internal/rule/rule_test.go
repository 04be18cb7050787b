package rule_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/rule"
)

// with makes a message from the names and values of its properties.
func with(pairs ...any) *message.Message {
	m := &message.Message{}
	for i := 0; i < len(pairs); i += 2 {
		m.Properties = m.Properties.With(message.Field{Name: pairs[i].(string), Value: pairs[i+1]})
	}
	return m
}

// sample has a twin in testdata/Oracle.java.
func sample() *message.Message {
	m := with("b", int8(5), "h", int16(5), "i", int32(5), "l", int64(9007199254740993), "f", float32(0.5), "d", 5.0,
		"s", "5", "flag", true, "country", "UK", "offer", "50%_off.(it's)", "u", "été", "emoji", "😀")
	m.Destination = message.Destination{Kind: message.Queue, Name: "now"}
	m.OriginalDestination = message.Destination{Kind: message.Topic, Name: "first"}
	m.ReplyTo = message.Destination{Kind: message.Queue, Name: "replies"}
	m.Label = message.Label{Producer: message.Producer{Connection: "ID:host", Session: 1, Number: 2}, Sequence: 3}
	m.CorrelationID, m.Group, m.Blank = "c-1", "g", message.HeaderType
	m.Persistent, m.Priority, m.Timestamp, m.EnqueuedAt = true, 6, 1000, 2000
	m.Body = body.Text(`<order><item n="1">é</item><item n="2"/></order>`)
	return m
}

type example struct {
	answer, selector string
	weirOnly         bool
}

func examples(tb testing.TB) (all []example) {
	text, err := os.ReadFile("testdata/selectors.txt")
	if err != nil {
		tb.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if answer, selector, ok := strings.Cut(line, " "); ok && answer != "#" {
			answer, weirOnly := strings.CutSuffix(answer, "!")
			all = append(all, example{answer, strings.TrimSpace(selector), weirOnly})
		}
	}
	return all
}

func answer(selector string, m *message.Message) string {
	switch r, err := rule.Parse(selector); {
	case err != nil:
		return "bad"
	case r.Match(m, 0):
		return "yes"
	default:
		return "no"
	}
}

func parse(tb interface{ Fatalf(string, ...any) }, selector string) *rule.Rule {
	r, err := rule.Parse(selector)
	if err != nil {
		tb.Fatalf("%.100s: %v", selector, err)
	}
	return r
}

func TestExamples(t *testing.T) {
	for _, e := range examples(t) {
		if got := answer(e.selector, sample()); got != e.answer {
			t.Errorf("%s: got %s, want %s", e.selector, got, e.answer)
		}
	}
}

func TestBlankRuleMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \n", rule.ConvertStrings} {
		if r := parse(t, text); r != nil || !r.Match(sample(), 0) || r.String() != "" {
			t.Errorf("%q gave the rule %q", text, r)
		}
	}
}

func TestRuleSeesAttemptsAndKeepsItsText(t *testing.T) {
	text := rule.ConvertStrings + "JMSRedelivered -- again\r\n AND JMSXDeliveryCount = 3 "
	if r := parse(t, text); !r.Match(sample(), 2) || r.Match(sample(), 1) || r.String() != text {
		t.Errorf("%q should match the third delivery only", r)
	}
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	const tooDeep = "nest more than 1000 deep"
	for selector, want := range map[string]string{
		"a = ":                                "character 5: expected a name, a string or a number, found the end",
		"é = 'open":                           "character 5: expected a closing '",
		"(a = 1":                              `character 7: expected ")"`,
		"a = 1 b":                             `character 7: expected an operator or the end, found "b"`,
		"NOT a > 1":                           "character 1: expected parentheses",
		"REGEX('(', a)":                       "character 7: expected a regular expression",
		strings.Repeat("(", 100_000):          tooDeep,
		strings.Repeat("NOT ", 100_000) + "a": tooDeep,
		strings.Repeat("a+", 100_000) + "a":   tooDeep,
		strings.Repeat("a", 1<<20+1):          "longer than the limit of 1048576",
		fmt.Sprintf("a LIKE '%9000s'", ""):    "longer than the limit of 8192",
	} {
		if _, err := rule.Parse(selector); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", selector, err, want)
		}
	}
}

func TestGeneratedSelectors(t *testing.T) {
	var terms, items strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&terms, "(id = 'n%d') OR ", n)
		fmt.Fprintf(&items, "'n%d', ", n)
	}
	for _, selector := range []string{terms.String() + "FALSE", "id IN (" + items.String() + "'')"} {
		if r := parse(t, selector); !r.Match(with("id", "n19999"), 0) || r.Match(with("id", "n20000"), 0) {
			t.Errorf("%.40s should match its own ids only", selector)
		}
	}
}

func TestRunawayWorkIsBounded(t *testing.T) {
	m := with("a", strings.Repeat("a", 10_000))
	for _, selector := range []string{"a LIKE '" + strings.Repeat("%a", 500) + "b'", "REPLACE(a, 'a', a) <> ''"} {
		if parse(t, selector).Match(m, 0) {
			t.Errorf("%.40s matched", selector)
		}
	}
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[aé%_]{0,6}`).Draw(t, "pattern")
		text := rapid.StringMatching(`[aé\n]{0,6}`).Draw(t, "text")
		want := regexp.MustCompile(`(?s)^` + strings.NewReplacer("%", ".*", "_", ".").Replace(pattern) + `$`).MatchString(text)
		if got := parse(t, "a LIKE '"+pattern+"'").Match(with("a", text), 0); got != want {
			t.Fatalf("got %v", got)
		}
	})
}

func TestXPathBodies(t *testing.T) {
	const latin1 = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	openWire, _ := body.ToOpenWire(body.Text("<a>é</a>"))
	r := parse(t, "XPATH '/a = ''é'''")
	var all sync.WaitGroup
	for want, bodies := range map[bool][]message.Body{
		true: {
			openWire, body.Text(`<a xmlns="urn:a">é</a>`), body.Text("\uFEFF<a>é</a>"),
			body.Text(latin1 + "<a>é</a>"), body.Bytes([]byte(latin1 + "<a>\xE9</a>")),
		},
		false: {
			{}, body.Text("é"), body.Text("<a>é"), body.Text("<!DOCTYPE a><a>é</a>"),
			body.Text(`<?xml version="1.0"?><!DOCTYPE a><a>é</a>`), body.Text(`<!DOCTYPE a [<!ENTITY e "é">]><a>&e;</a>`),
			body.Text(strings.Repeat("<a>", 2000) + "é" + strings.Repeat("</a>", 2000)),
		},
	} {
		for _, b := range bodies {
			all.Go(func() {
				if r.Match(&message.Message{Body: b}, 0) != want {
					t.Errorf("%.80q: want %v", b.Data, want)
				}
			})
		}
	}
	all.Wait()
}

func FuzzParseAndMatch(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.selector, []byte(sample().Properties))
	}
	f.Fuzz(func(t *testing.T, selector string, properties []byte) {
		r, err := rule.Parse(selector)
		if err != nil {
			return
		}
		m := sample()
		m.Properties = properties
		var index rule.Index[int]
		index.Add(1, r)
		if found := index.AppendMatches(nil, m); len(found) > 1 || (len(found) == 1) != r.Match(m, 0) {
			t.Errorf("the index found %v, unlike Match", found)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	r, m := parse(b, "country = 'UK' AND i BETWEEN 1 AND 9 AND JMSPriority > 4"), sample()
	b.ReportAllocs()
	for b.Loop() {
		if !r.Match(m, 0) {
			b.Fatal("no match")
		}
	}
}

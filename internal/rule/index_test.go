package rule_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/rule"
)

func indexableSelector() *rapid.Generator[string] {
	const (
		name   = `(a|b|JMSPriority)`
		text   = `'(x|5|5\.0|0\.1|true|NaN|-0)'`
		number = `(0|-0\.0|5|5\.0|0\.1|16777217|9007199254740992|9007199254740993)`
		term   = `(` + name + ` (=|=|=|<>) (` + text + `|` + number + `)|(` + text + `|` + number + `) = ` + name +
			`|` + name + ` (NOT )?IN \((` + text + `(,` + text + `){0,2}|` + number + `(,` + number + `){0,2})\))`
	)
	return rapid.StringMatching(`(` + rule.ConvertStrings + `)?(` + term + `( (AND|AND|OR) ` + term + `)?)?`)
}

func TestIndexAgreesWithMatch(t *testing.T) {
	selectors, items := indexableSelector(), rapid.IntRange(0, 30)
	values := []any{nil, "x", "5", "5.0", " 5", "-0", "NaN", "9007199254740993", true, int8(5), int32(0), int32(5), 5.0, 0.1,
		int64(9007199254740993), float32(0.1), float32(16777216), math.Copysign(0, -1), math.NaN(), []byte("x")}
	rapid.Check(t, func(t *rapid.T) {
		var index rule.Index[int]
		var order []int
		rules := map[int]*rule.Rule{}
		forget := func(item int) { order = slices.DeleteFunc(order, func(other int) bool { return other == item }) }
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				item := items.Draw(t, "item")
				forget(item)
				order, rules[item] = append(order, item), parse(t, selectors.Draw(t, "selector"))
				index.Add(item, rules[item])
			},
			"remove": func(t *rapid.T) {
				item := items.Draw(t, "item")
				forget(item)
				index.Remove(item)
			},
			"": func(t *rapid.T) {
				if all := slices.Collect(index.All()); !slices.Equal(all, order) || index.Len() != len(order) {
					t.Fatalf("holds %v, want %v", all, order)
				}
				other := rapid.SampledFrom(values).Draw(t, "b")
				for _, value := range values {
					m := with("a", value, "b", other)
					want := slices.DeleteFunc(slices.Sorted(index.All()), func(item int) bool { return !rules[item].Match(m, 0) })
					got := index.AppendMatches(nil, m)
					if slices.Sort(got); !slices.Equal(got, want) {
						t.Fatalf("a = %#v: got %v, want %v", value, got, want)
					}
				}
			},
		})
	})
}

func subscribers(tb testing.TB, count int, format string) *rule.Index[int] {
	var index rule.Index[int]
	for n := range count {
		index.Add(n, parse(tb, fmt.Sprintf(format, n)))
	}
	return &index
}

func TestItemsCanBeRemovedDuringAll(t *testing.T) {
	index := subscribers(t, 6, "n = %d")
	var seen []int
	for item := range index.All() {
		seen = append(seen, item)
		index.Remove(item)
		index.Remove(item + 1)
	}
	if !slices.Equal(seen, []int{0, 2, 4}) || index.Len() != 0 {
		t.Errorf("saw %v and left %d", seen, index.Len())
	}
}

func BenchmarkIndex(b *testing.B) {
	m := with("type", "order", "account", "acct-500")
	for _, c := range []struct {
		name, format string
		count        int
	}{
		{"equal/1000", "account = 'acct-%d'", 1000},
		{"equal/100000", "account = 'acct-%d'", 100_000},
		{"shared-conjunct/1000", "type = 'order' AND account = 'acct-%d'", 1000},
		{"unhashed/1000", "account LIKE 'acct-%d'", 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			index, found := subscribers(b, c.count, c.format), []int(nil)
			b.ReportAllocs()
			for b.Loop() {
				if found = index.AppendMatches(found[:0], m); len(found) != 1 {
					b.Fatalf("found %v", found)
				}
			}
		})
	}
}

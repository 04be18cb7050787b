package rule

import (
	"iter"
	"math"

	"github.com/weirmq/weir/internal/message"
)

// Index finds the items whose rules match a message. A rule that requires
// "name = literal" or "name IN (...)" is hashed, and evaluated only for messages
// with such a value; the others are evaluated in turn.
//
// The zero Index is empty and ready. It is not safe for concurrent use.
type Index[T comparable] struct {
	// contents is nil while the Index is empty.
	contents *contents[T]
}

type contents[T comparable] struct {
	entries       map[T]*entry[T]
	all, unhashed chain[*entry[T]]
	tablesByName  map[string]*table[T]
	tables        chain[*table[T]]
}

// table holds the rules that are hashed on one name.
type table[T comparable] struct {
	name    *node
	buckets map[key]*chain[*entry[T]]
	place   link[*table[T]]
}

type entry[T comparable] struct {
	item              T
	rule              *Rule
	inAll, inUnhashed link[*entry[T]]
	// A hashed entry has a place in the table for each of its keys.
	table  *table[T]
	keys   []key
	places []link[*entry[T]]
}

// Add files item under r, in place of any rule it had.
func (x *Index[T]) Add(item T, r *Rule) {
	x.Remove(item)
	if x.contents == nil {
		x.contents = &contents[T]{entries: map[T]*entry[T]{}}
	}
	c, e := x.contents, &entry[T]{item: item, rule: r}
	c.entries[item] = e
	c.all.push(&e.inAll, e)
	if best := c.leastCrowded(r); best.name != nil {
		c.hash(e, best)
	} else {
		c.unhashed.push(&e.inUnhashed, e)
	}
}

// leastCrowded picks the requirement that the fewest rules share, so that
// "type = 'order' AND account = 'a7'" ends up filed by account.
func (c *contents[T]) leastCrowded(r *Rule) (best requirement) {
	if r == nil {
		return best
	}
	fewest := math.MaxInt
	for _, candidate := range requirements(nil, r.root) {
		crowd := 0
		if t := c.tablesByName[candidate.name.text]; t != nil {
			for _, k := range candidate.keys {
				if bucket := t.buckets[k]; bucket != nil {
					crowd += bucket.length
				}
			}
		}
		if crowd < fewest {
			best, fewest = candidate, crowd
		}
	}
	return best
}

func (c *contents[T]) hash(e *entry[T], required requirement) {
	t := c.tablesByName[required.name.text]
	if t == nil {
		if c.tablesByName == nil {
			c.tablesByName = map[string]*table[T]{}
		}
		t = &table[T]{name: required.name, buckets: map[key]*chain[*entry[T]]{}}
		c.tablesByName[t.name.text] = t
		c.tables.push(&t.place, t)
	}
	e.table, e.keys = t, append([]key{{class: everyKey}}, required.keys...)
	e.places = make([]link[*entry[T]], len(e.keys))
	for i, k := range e.keys {
		if t.buckets[k] == nil {
			t.buckets[k] = &chain[*entry[T]]{}
		}
		t.buckets[k].push(&e.places[i], e)
	}
}

// Remove takes item out, if it is there.
func (x *Index[T]) Remove(item T) {
	c := x.contents
	if c == nil || c.entries[item] == nil {
		return
	}
	e := c.entries[item]
	delete(c.entries, item)
	c.all.remove(&e.inAll)
	if e.table == nil {
		c.unhashed.remove(&e.inUnhashed)
	} else {
		c.unhash(e)
	}
	if len(c.entries) == 0 {
		x.contents = nil
	}
}

func (c *contents[T]) unhash(e *entry[T]) {
	t := e.table
	for i, k := range e.keys {
		bucket := t.buckets[k]
		if bucket.remove(&e.places[i]); bucket.length == 0 {
			delete(t.buckets, k)
		}
	}
	if len(t.buckets) == 0 {
		delete(c.tablesByName, t.name.text)
		c.tables.remove(&t.place)
	}
}

// Len returns the number of items.
func (x *Index[T]) Len() int {
	if x.contents == nil {
		return 0
	}
	return len(x.contents.entries)
}

// All yields the items in the order they were added. The loop may remove any of them.
func (x *Index[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		c := x.contents
		if c == nil {
			return
		}
		for l := c.all.first; l != nil; l = l.next {
			if e := l.owner; c.entries[e.item] == e && !yield(e.item) {
				return
			}
		}
	}
}

// AppendMatches appends, once each, the items whose rules match m on its first
// delivery. Their order depends only on m and on the calls to Add and Remove.
func (x *Index[T]) AppendMatches(dst []T, m *message.Message) []T {
	c := x.contents
	if c == nil {
		return dst
	}
	s := subject{message: m}
	dst = appendSatisfied(dst, &c.unhashed, &s)
	for l := c.tables.first; l != nil; l = l.next {
		for _, k := range probes(make([]key, 0, 2), s.evaluate(l.owner.name)) {
			if bucket := l.owner.buckets[k]; bucket != nil {
				dst = appendSatisfied(dst, bucket, &s)
			}
		}
	}
	return dst
}

func appendSatisfied[T comparable](dst []T, candidates *chain[*entry[T]], s *subject) []T {
	for l := candidates.first; l != nil; l = l.next {
		if s.satisfies(l.owner.rule) {
			dst = append(dst, l.owner.item)
		}
	}
	return dst
}

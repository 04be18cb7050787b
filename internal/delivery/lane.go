package delivery

import (
	"math"
	"slices"
	"sort"
)

// lane is the waiting messages of one priority. Each is an entry, or lies in a gap.
type lane struct {
	// entries rise by position. Some may lie inside gaps.
	entries []*Entry
	// gaps rise and do not touch.
	gaps []gap
}

// gap is the positions from from up to, but not including, to.
type gap struct{ from, to uint64 }

const (
	// Gaps this close are joined, as one read over a few deleted keys beats two reads.
	nearGap = 4096
	maxGaps = 64
	noGap   = math.MaxUint64
)

// search returns the index of the first entry at or after a position.
func (l *lane) search(position uint64) int {
	n := len(l.entries)
	if n == 0 || l.entries[0].Position >= position {
		return 0
	}
	if l.entries[n-1].Position < position {
		return n
	}
	return sort.Search(n, func(i int) bool { return l.entries[i].Position >= position })
}

func (l *lane) find(position uint64) (int, bool) {
	i := l.search(position)
	return i, i < len(l.entries) && l.entries[i].Position == position
}

func (l *lane) insert(e *Entry) { l.entries = slices.Insert(l.entries, l.search(e.Position), e) }

// remove moves the shorter side, so that taking from either end costs nothing.
func (l *lane) remove(i int) *Entry {
	e := l.entries[i]
	if i >= len(l.entries)/2 {
		l.entries = slices.Delete(l.entries, i, i+1)
		return e
	}
	copy(l.entries[1:], l.entries[:i])
	l.entries[0] = nil
	l.entries = l.entries[1:]
	return e
}

// gapAfter returns the first part of a gap at or after a position. Its from is noGap if there is none.
func (l *lane) gapAfter(position uint64) gap {
	for _, g := range l.gaps {
		if g.to > position {
			return gap{max(g.from, position), g.to}
		}
	}
	return gap{noGap, noGap}
}

func (l *lane) addGap(from, to uint64) {
	last := len(l.gaps)
	for last > 0 && l.gaps[last-1].from > to && !l.joinable(to, l.gaps[last-1].from) {
		last--
	}
	first := last
	for first > 0 && (l.gaps[first-1].to >= from || l.joinable(l.gaps[first-1].to, from)) {
		first--
		from, to = min(from, l.gaps[first].from), max(to, l.gaps[first].to)
	}
	l.gaps = slices.Replace(l.gaps, first, last, gap{from, to})
	for len(l.gaps) > maxGaps {
		l.joinClosestGaps()
	}
}

// joinable reports whether the stretch between two gaps is short and has no entry.
func (l *lane) joinable(from, to uint64) bool {
	if to-from > nearGap {
		return false
	}
	i := l.search(from)
	return i == len(l.entries) || l.entries[i].Position >= to
}

func (l *lane) joinClosestGaps() {
	closest := 1
	for i := 2; i < len(l.gaps); i++ {
		if l.gaps[i].from-l.gaps[i-1].to < l.gaps[closest].from-l.gaps[closest-1].to {
			closest = i
		}
	}
	l.gaps[closest-1].to = l.gaps[closest].to
	l.gaps = slices.Delete(l.gaps, closest, closest+1)
}

func (l *lane) removeGap(from, to uint64) {
	var rest []gap
	for _, g := range l.gaps {
		if g.from < from {
			rest = append(rest, gap{g.from, min(g.to, from)})
		}
		if g.to > to {
			rest = append(rest, gap{max(g.from, to), g.to})
		}
	}
	l.gaps = rest
}

// merge adds entries that rise by position.
func (l *lane) merge(more []*Entry) {
	old := l.entries
	l.entries = append(l.entries, more...)
	for at := len(l.entries) - 1; len(more) > 0; at-- {
		if last := len(old) - 1; last >= 0 && old[last].Position > more[len(more)-1].Position {
			l.entries[at], old = old[last], old[:last]
		} else {
			l.entries[at], more = more[len(more)-1], more[:len(more)-1]
		}
	}
}

package embedded

import (
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirmq/weir/internal/store"
)

// History is a journal for each destination. Pebble's cost is by the key, so a
// commit packs all of a destination's endings under one:
//
//	pack   = latest time, weight, endings
//	ending = message, subscription, size, shares, attempts, outcome, transaction, time,
//	         a mask of the texts that differ from the ending before, and those texts
//
// A pack's weight is its own size and its share of the messages that it keeps
// alive. Its key is the sum of the weights before it, so the first and the last
// key tell how much a destination retains.
type journal struct {
	head, tail uint64
	// oldest is no later than the time of the first pack.
	oldest int64
	// freed is the weight trimmed since the space was last reclaimed, below the message freedBelow.
	freed      int64
	freedBelow uint64
}

func (j *journal) weight() int64 { return int64(j.tail - j.head) }

// freeAll marks all of the destination's space as ready to be reclaimed.
func (j *journal) freeAll() { j.freed, j.freedBelow = reclaimWhenBusy, math.MaxUint64 }

func (s *Store) journal(destination uint64) *journal {
	j := s.journals[destination]
	if j == nil {
		j = &journal{}
		s.journals[destination] = j
	}
	return j
}

const maxPackSize = 64 << 10

type pack struct {
	destination uint64
	latest      int64
	weight      uint64
	endings     store.Writer
	texts       [4]string
}

// packer holds the open pack of each destination in a commit.
type packer struct {
	packs []pack
	index map[uint64]int
}

func (p *packer) open(destination uint64) *pack {
	i, ok := p.index[destination]
	if !ok {
		i = len(p.packs)
		p.index[destination] = i
		if i < cap(p.packs) {
			p.packs = p.packs[:i+1]
		} else {
			p.packs = append(p.packs, pack{})
		}
		p.packs[i].destination = destination
	}
	return &p.packs[i]
}

func textsOf(e *store.Ending) [4]*string {
	return [...]*string{&e.Subscriber, &e.By.User, &e.By.Agent, &e.Reason}
}

func (p *pack) add(e *store.Ending) {
	p.latest = max(p.latest, e.At)
	p.weight += uint64(e.Size / max(e.Shares, 1))
	for _, n := range [...]uint64{e.Message, e.Subscription, uint64(e.Size), uint64(e.Shares), uint64(e.Attempts), uint64(e.Outcome), e.Transaction} {
		p.endings.Uint(n)
	}
	p.endings.Int(e.At)
	mask := len(p.endings)
	p.endings.Uint(0)
	for i, text := range textsOf(e) {
		if *text != p.texts[i] {
			p.texts[i] = *text
			p.endings[mask] |= 1 << i
			p.endings.Text(*text)
		}
	}
}

func (s *Store) appendHistory(endings []store.Ending) {
	packs := &s.writer.packs
	var open *pack
	for i := range endings {
		e := &endings[i]
		if e.Spilled {
			continue
		}
		if open == nil || open.destination != e.Destination {
			open = packs.open(e.Destination)
		}
		if open.add(e); len(open.endings) >= maxPackSize {
			s.writePack(open)
		}
	}
	for i := range packs.packs {
		s.writePack(&packs.packs[i])
	}
	packs.packs = packs.packs[:0]
	clear(packs.index)
}

func (s *Store) writePack(p *pack) {
	if len(p.endings) == 0 {
		return
	}
	w, j := &s.writer, s.journal(p.destination)
	weight := p.weight + uint64(len(p.endings))
	w.value = w.value[:0]
	w.value.Int(p.latest)
	w.value.Uint(weight)
	w.value = append(w.value, p.endings...)
	w.set(w.key.start(spaceHistory, p.destination, j.tail), w.value)
	if j.weight() == 0 {
		j.oldest = p.latest
	}
	j.tail += weight
	*p = pack{destination: p.destination, endings: p.endings[:0]}
}

// packReader reads a pack's header at once, and its endings one by one.
type packReader struct {
	store.Reader
	latest int64
	// end is the key of the pack that follows.
	end    uint64
	ending store.Ending
}

func readPack(k key, value []byte) packReader {
	p := packReader{Reader: store.NewReader(value)}
	p.latest, p.end = p.Int(), k.number(1)+p.Uint()
	p.ending.Destination = k.number(0)
	return p
}

// next reads the following ending into p.ending.
func (p *packReader) next() bool {
	if !p.More() {
		return false
	}
	e := &p.ending
	e.Message, e.Subscription, e.Size, e.Shares = p.Uint(), p.Uint(), uint32(p.Uint()), uint32(p.Uint())
	e.Attempts, e.Outcome, e.Transaction, e.At = int32(p.Uint()), store.Outcome(p.Uint()), p.Uint(), p.Int()
	mask := p.Uint()
	for i, text := range textsOf(e) {
		if mask&(1<<i) != 0 {
			*text = p.Text()
		}
	}
	return p.Err() == nil
}

// History implements store.Store.
func (s *Store) History(destination uint64, visit func(store.Ending) bool) error {
	return walk(s.db, newKey(spaceHistory, destination), newKey(spaceHistory, destination+1), func(k key, value []byte) (bool, error) {
		p := readPack(k, value)
		for p.next() {
			if !visit(p.ending) {
				return false, nil
			}
		}
		return true, p.Err()
	})
}

func (s *Store) loadJournals() error {
	s.journals, s.writer.packs.index = map[uint64]*journal{}, map[uint64]int{}
	return iterate(s.db, newKey(spaceHistory), newKey(spaceHistory+1), func(iter *pebble.Iterator) error {
		header := func() (packReader, error) {
			value, err := iter.ValueAndErr()
			if err != nil {
				return packReader{}, err
			}
			p := readPack(iter.Key(), value)
			return p, p.Err()
		}
		for ok := iter.First(); ok; ok = iter.Next() {
			destination, head := key(iter.Key()).number(0), key(iter.Key()).number(1)
			first, err := header()
			if err != nil || !iter.SeekLT(newKey(spaceHistory, destination+1)) {
				return err
			}
			last, err := header()
			if err != nil {
				return fmt.Errorf("history of destination %d: %w", destination, err)
			}
			s.journals[destination] = &journal{head: head, tail: last.end, oldest: first.latest}
		}
		return nil
	})
}

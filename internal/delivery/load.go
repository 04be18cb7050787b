package delivery

import "github.com/weirmq/weir/internal/store"

// A consumer's pages start at its credit and double, so that one which takes a
// single message and leaves does not pay for a thousand.
const (
	minPage = 8
	maxPage = 1024
)

// load is the one read of the store that is under way.
type load struct {
	store.Range
	// changed holds the positions in the range that ended (false) or went back to
	// wait (true) since the read was asked for. The page is stale about them.
	changed map[uint64]bool
}

func (l *load) noteChange(e *Entry, waiting bool) {
	if l == nil || e.Priority != l.Start.Priority || e.Position < l.Start.Position || e.Position >= l.End {
		return
	}
	if l.changed == nil {
		l.changed = map[uint64]bool{}
	}
	l.changed[e.Position] = waiting
}

// requestLoad reads for the consumer whose last load is longest ago, so that a
// long scan for one cannot starve another.
func (s *Subscription) requestLoad(serving []*Consumer, fx *Effects) {
	if s.load != nil || s.occupied == 0 {
		return
	}
	var next *Consumer
	for _, c := range serving {
		if c.stuckAt == s.version && c.needs.from != noGap && c.Credit.available() && (next == nil || c.lastLoad < next.lastLoad) {
			next = c
		}
	}
	if next == nil {
		return
	}
	s.loads++
	next.lastLoad, next.pageSize = s.loads, min(max(2*next.pageSize, next.Credit.Messages, minPage), maxPage)
	s.load = &load{Range: store.Range{
		Start: store.Place{Subscription: s.id, Priority: next.needsPriority, Position: next.needs.from}, End: next.needs.to,
		MaxItems: next.pageSize, MaxBytes: s.memory.cacheLimit() / 4,
	}}
	fx.Loads = append(fx.Loads, s.load.Range)
}

// Loaded takes the page that Effects.Loads asked for.
func (s *Subscription) Loaded(now int64, page store.Page, fx *Effects) {
	done, priority := s.load, s.load.Start.Priority
	s.load = nil
	s.version++
	l := s.lane(priority)
	l.removeGap(done.Start.Position, page.Next)
	arrived := make([]*Entry, 0, len(page.Items))
	for _, item := range page.Items {
		_, present := l.find(item.Position)
		if _, changed := done.changed[item.Position]; present || changed || s.taken[item.Position] != nil {
			continue
		}
		e := &Entry{Ref: item.Ref, Message: item.Message, Stored: true}
		switch {
		case e.expired(now):
			s.take(e, claimed)
			fx.Expired = append(fx.Expired, e)
		case e.NotBefore > now:
			s.take(e, retrying)
			s.awaitRetry(e)
		default:
			s.memory.cache(e, 1)
			arrived = append(arrived, e)
		}
	}
	l.merge(arrived)
	for position, waiting := range done.changed {
		if waiting {
			l.addGap(position, position+1)
		}
	}
	s.noteIfEmpty(priority)
}

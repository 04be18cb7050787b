package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Selection chooses among a target's messages. Each field that is set narrows it.
type Selection struct {
	Target
	Where string
	IDs   []uint64
	// Since and Until bound the time at which a message was enqueued.
	Since, Until time.Time
}

// Matcher returns the selection's test of a message, but for the target.
func (sel Selection) Matcher() (func(m *message.Message, attempts int) bool, error) {
	where, err := parseRule(sel.Where)
	ids := slices.Sorted(slices.Values(sel.IDs))
	return func(m *message.Message, attempts int) bool {
		_, listed := slices.BinarySearch(ids, m.ID)
		return (listed || len(ids) == 0) && where.Match(m, attempts) &&
			(sel.Since.IsZero() || m.EnqueuedAt >= sel.Since.UnixMilli()) && (sel.Until.IsZero() || m.EnqueuedAt < sel.Until.UnixMilli())
	}, err
}

func (sel Selection) isAll() bool {
	return sel.Where == "" && len(sel.IDs) == 0 && sel.Since.IsZero() && sel.Until.IsZero()
}

// Waiting is a message that has not ended.
type Waiting struct {
	Message  *message.Message
	Attempts int
	InFlight bool
	// RetryAt is set while it waits for a retry.
	RetryAt time.Time
	// Cursor makes a Browse go on after this message.
	Cursor string
}

// Browse visits the selected messages in the order of delivery, those in flight
// too, until visit returns false. It changes nothing. cursor is empty to begin.
func (s *Session) Browse(ctx context.Context, sel Selection, cursor string, visit func(Waiting) bool) error {
	w, err := s.walkOf(sel.Target)
	if err != nil {
		return err
	}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d-%d", &w.priority, &w.position); err != nil || w.priority < 0 || w.priority > message.MaxPriority {
			return refuse(ErrInvalid, "%q is not a cursor that browsing gave", cursor)
		}
	}
	return s.broker.eachSelected(ctx, w, sel, false, func(items []store.Item) (bool, error) {
		inFlight := s.broker.inFlight(w.sub, items)
		for i, item := range items {
			waiting := Waiting{Message: item.Message, Attempts: int(item.Attempts), InFlight: inFlight[i], Cursor: fmt.Sprintf("%d-%d", item.Priority, item.Position+1)}
			if retry := time.UnixMilli(item.NotBefore); retry.After(time.Now()) {
				waiting.RetryAt = retry
			}
			if !visit(waiting) {
				return false, nil
			}
		}
		return true, nil
	})
}

func (s *Session) walkOf(t Target) (*walk, error) {
	b := s.lock()
	defer b.mu.Unlock()
	sub, err := b.find(t)
	if err = firstError(s.usable(), err); err != nil {
		return nil, err
	}
	return newWalk(sub), nil
}

func (b *Broker) inFlight(sub *subscription, items []store.Item) []bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	flags := make([]bool, len(items))
	for i := range items {
		flags[i] = sub.InFlight(items[i].Position)
	}
	return flags
}

// eachSelected passes the selected messages to use a page at a time, outside the lock.
// With refsOnly, a selection of everything does not read them.
func (b *Broker) eachSelected(ctx context.Context, w *walk, sel Selection, refsOnly bool, use func([]store.Item) (bool, error)) error {
	matches, err := sel.Matcher()
	for more := true; more && err == nil; err = firstError(err, ctx.Err()) {
		var items []store.Item
		if items, err = b.next(w, refsOnly && sel.isAll()); err != nil || len(items) == 0 {
			return err
		}
		if !sel.isAll() {
			items = slices.DeleteFunc(items, func(item store.Item) bool { return !matches(item.Message, int(item.Attempts)) })
		}
		more, err = use(items)
	}
	return err
}

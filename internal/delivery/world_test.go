package delivery

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type selectorFunc func(m *message.Message, attempts int) bool

func (f selectorFunc) Match(m *message.Message, attempts int) bool { return f(m, attempts) }

func ofType(name string) Selector {
	return selectorFunc(func(m *message.Message, _ int) bool { return m.Type == name })
}

// world plays the broker's part: it keeps the store, and answers loads when told to.
type world struct {
	t      failer
	sub    *Subscription
	budget *Budget
	fx     Effects
	// disk rises by position.
	disk     []store.Item
	position uint64
	// asked is the load under way, and page what was read for it, if anything yet.
	asked     *store.Range
	page      *store.Page
	itemsRead int
}

func newWorld(t failer, limit int) *world {
	w := &world{t: t, budget: &Budget{Limit: limit}}
	w.sub = New(1, w.budget)
	return w
}

func (w *world) onDisk(position uint64) (int, bool) {
	return slices.BinarySearchFunc(w.disk, position, func(item store.Item, p uint64) int { return cmp.Compare(item.Position, p) })
}

// send stores, pins or spills a message, and adds it at the next position.
func (w *world) send(now int64, m *message.Message, size uint32) *Entry {
	w.position++
	m.ID = w.position
	e := &Entry{Message: m, Stored: m.Persistent, Ref: store.Ref{
		Place: store.Place{Subscription: 1, Priority: m.Priority, Position: w.position}, Message: m.ID,
		Size: size, Shares: uint32(1 + m.ID%3), Expiration: m.Expiration,
	}}
	if !e.Stored && !w.sub.Pin(e) {
		e.Stored, e.Spilled = true, true
	}
	if e.Stored {
		w.disk = append(w.disk, store.Item{Ref: e.Ref, Message: m})
	}
	w.sub.Add(now, e, &w.fx)
	return e
}

func (w *world) end(e *Entry) (unblocked bool) {
	if i, found := w.onDisk(e.Position); found {
		w.disk = slices.Delete(w.disk, i, i+1)
	}
	return w.sub.End(e)
}

// dispatch carries out the effects that concern the store, and returns them all.
func (w *world) dispatch(now int64) Effects {
	w.sub.Dispatch(now, &w.fx)
	fx := w.fx
	w.fx = Effects{}
	for _, ref := range fx.Retried {
		i, found := w.onDisk(ref.Position)
		if !found {
			w.t.Fatalf("a retry would bring back %d, which the store does not have", ref.Position)
		}
		w.disk[i].Ref = ref
	}
	for _, r := range fx.Loads {
		if w.asked != nil || r.Start.Position >= r.End {
			w.t.Fatalf("load %+v is empty, or was asked for during %+v", r, w.asked)
		}
		w.asked = &r
	}
	return fx
}

func (w *world) read() {
	r, size := w.asked, 0
	w.page = &store.Page{Next: r.End}
	first, _ := w.onDisk(r.Start.Position)
	for _, item := range w.disk[first:] {
		if item.Position >= r.End {
			break
		}
		if item.Priority != r.Start.Priority {
			continue
		}
		if size += int(item.Size); len(w.page.Items) > 0 && (len(w.page.Items) >= r.MaxItems || size > r.MaxBytes) {
			w.page.Next = item.Position
			break
		}
		w.page.Items = append(w.page.Items, item)
	}
	w.itemsRead += len(w.page.Items)
}

func (w *world) answer(now int64) {
	if w.page == nil {
		w.read()
	}
	page := *w.page
	w.asked, w.page = nil, nil
	w.sub.Loaded(now, page, &w.fx)
}

func (w *world) restart() {
	policy := w.sub.Policy
	if w.sub.Close(); w.budget.Used() != 0 {
		w.t.Fatalf("a closed subscription still counts %d bytes", w.budget.Used())
	}
	w.disk = slices.DeleteFunc(w.disk, func(item store.Item) bool { return item.Spilled })
	w.sub, w.asked, w.page = New(1, w.budget), nil, nil
	w.sub.Policy = policy
	w.sub.Restore(w.position + 1)
}

package broker

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/store"
)

// A source's mark is forgotten at a start after markLifetime without a send, or when
// maxMarks other sources have sent since.
const (
	markLifetime = 7 * 24 * time.Hour
	maxMarks     = 100_000
)

// Mark lets the broker spot a resend: a message whose Sequence is no higher than
// the last one accepted from its Source, and was not refused. That is confirmed, and not sent again.
// The zero Mark spots nothing.
type Mark struct {
	Source   string `json:"source,omitempty"`
	Sequence int64  `json:"sequence,omitempty"`
	// Scope narrows the test to sends of the same scope. A source whose
	// transactions may commit out of order names the transaction here.
	Scope string `json:"scope,omitempty"`
}

// mark is the last send accepted from a source.
type mark struct {
	Mark
	message uint64
	at      int64
	// refused holds the sequences that were refused, which a later accepted one must
	// not hide: the client may never have heard of the refusal.
	refused refusals
	// inBatch is the number of the latest batch that writes it; 0 if it was never stored.
	inBatch uint64
}

// isResend also gives a resend the id of its original, which is exact for the
// source's latest send or transaction.
func (b *Broker) isResend(s send) bool {
	if s.mark.Source == "" {
		return false
	}
	last := b.marks[s.mark.Source]
	if last == nil || last.Scope != s.mark.Scope || s.mark.Sequence > last.Sequence || last.refused.has(s.mark.Sequence) {
		return false
	}
	s.message.ID = last.message - uint64(last.Sequence-s.mark.Sequence)
	return true
}

func (b *Broker) markOf(source string) *mark {
	last := b.marks[source]
	if last == nil {
		if len(b.marks) >= maxMarks+maxMarks/8 {
			b.forgetOldMarks()
		}
		last = &mark{Mark: Mark{Source: strings.Clone(source), Sequence: math.MinInt64}}
		b.marks[last.Source] = last
	}
	return last
}

// noteRefusal is stored with the source's next accepted send, the first that could hide it.
func (b *Broker) noteRefusal(refused Mark) {
	if refused.Source != "" {
		last := b.markOf(refused.Source)
		last.refused = last.refused.with(refused.Sequence)
	}
}

func (b *Broker) advanceMark(s send) {
	if s.mark.Source == "" {
		return
	}
	last := b.markOf(s.mark.Source)
	if last.Scope != s.mark.Scope || s.mark.Sequence > last.Sequence {
		last.Sequence, last.Scope, last.message = s.mark.Sequence, s.mark.Scope, s.message.ID
	}
	last.at, last.refused = b.now, last.refused.without(s.mark.Sequence)
	if t := b.pipeline.open; s.message.Persistent && !s.message.Destination.Kind.IsTemporary() && last.inBatch != t.number {
		last.inBatch, t.marks = t.number, append(t.marks, last)
	}
}

// putMarks adds to a batch that is being sealed the marks that it advanced, each once.
func (b *Broker) putMarks(t *batch) {
	for _, m := range t.marks {
		if b.marks[m.Source] != m {
			continue
		}
		w := make(store.Writer, 0, 32+len(m.Scope))
		w.Int(m.Sequence)
		w.Uint(m.message)
		w.Int(m.at)
		w.Text(m.Scope)
		for _, run := range m.refused {
			w.Int(run.first)
			w.Int(run.last)
		}
		t.Records = append(t.Records, store.Record{Kind: store.MarkRecord, Key: m.Source, Value: w})
	}
	clear(t.marks)
}

func (b *Broker) recoverMark(source string, value []byte) error {
	r := store.NewReader(value)
	m := &mark{Mark: Mark{Source: source}, inBatch: 1<<64 - 1}
	m.Sequence, m.message, m.at, m.Scope = r.Int(), r.Uint(), r.Int(), r.Text()
	for r.More() {
		m.refused = append(m.refused, span{r.Int(), r.Int()})
	}
	if b.marks[source] = m; b.now-m.at > markLifetime.Milliseconds() {
		b.forgetMark(m)
	}
	return r.Err()
}

func (b *Broker) forgetOldMarks() {
	newestFirst := slices.SortedFunc(maps.Values(b.marks), func(x, y *mark) int { return cmp.Compare(y.message, x.message) })
	for _, m := range newestFirst[maxMarks:] {
		b.forgetMark(m)
	}
}

func (b *Broker) forgetMark(m *mark) {
	delete(b.marks, m.Source)
	if m.inBatch != 0 {
		b.putRecord(store.MarkRecord, m.Source, nil)
	}
}

// LastMark returns the mark of a source's latest send, if that is remembered.
func (s *Session) LastMark(source string) (Mark, bool) {
	b := s.lock()
	defer b.mu.Unlock()
	if m := b.marks[source]; m != nil && m.message != 0 {
		return m.Mark, true
	}
	return Mark{}, false
}

// ForgetSource drops the mark of a source that will never send again.
func (s *Session) ForgetSource(source string) {
	b := s.lock()
	defer s.unlock()
	if m := b.marks[source]; m != nil {
		b.forgetMark(m)
	}
}

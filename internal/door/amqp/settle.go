package amqp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/amqp"
)

// sent is a delivery that the client has yet to settle. by is nil once it has.
type sent struct {
	id  int64
	tag uint64
	by  *sender
}

// unsettled lists a session's deliveries by id. Those that are over go lazily.
type unsettled struct {
	list []sent
	over int
}

func (u *unsettled) between(first, last int64) []sent {
	byID := func(d sent, id int64) int { return cmp.Compare(d.id, id) }
	from, _ := slices.BinarySearchFunc(u.list, first, byID)
	to := from
	for to < len(u.list) && u.list[to].id <= last {
		to++
	}
	return u.list[from:to]
}

func (u *unsettled) compact() {
	u.list, u.over = slices.DeleteFunc(u.list, func(d sent) bool { return d.by == nil || d.by.detached }), 0
}

// outcomeOf returns 0 for a state that is no outcome.
func outcomeOf(state wire.DeliveryState) (outcome broker.Outcome, reason string) {
	switch state := state.(type) {
	case *wire.Accepted:
		return broker.Accept, ""
	case *wire.Released:
		return broker.Release, ""
	case *wire.Rejected:
		if state.Error != nil {
			reason = strings.TrimSuffix(state.Error.Error(), ": ")
		}
		return broker.Reject, reason
	case *wire.Modified:
		switch {
		case state.UndeliverableHere:
			return broker.Reject, "its consumer found it undeliverable"
		case state.DeliveryFailed:
			return broker.Retry, ""
		}
		return broker.Release, ""
	}
	return 0, ""
}

func (s *session) disposition(d *wire.Disposition) error {
	if d.Role == wire.RoleSender { // the broker settles what it takes, and needs no word of it
		return nil
	}
	var st broker.Settlement
	state := d.State
	if within, ok := state.(*wire.TransactionalState); ok {
		tx, err := s.transaction(within.TxnID)
		if err != nil && d.Settled && !s.holdsAny(d) {
			return nil // a client may repeat the state when it settles, after the discharge
		} else if err != nil {
			return s.end(err, false)
		}
		st.Transaction, state = tx.Transaction, within.Outcome
	}
	if st.Outcome, st.Reason = outcomeOf(state); st.Outcome == 0 && !d.Settled {
		return nil
	}
	if err := s.settle(d, st); err != nil || d.Settled {
		return err
	}
	answer := wire.Disposition{Role: wire.RoleSender, First: d.First, Last: d.Last, Settled: true, State: d.State}
	// It is encoded now, so that it counts as unread while it waits.
	frame := s.prepare(s.channel, &answer)
	s.client.Sync(func(err error) {
		if err != nil {
			s.close(err)
			return
		}
		s.out.Push(frame, len(frame.frame))
	})
	return nil
}

// named returns the deliveries in a disposition's range. It needs mu.
func (s *session) named(d *wire.Disposition) []sent {
	first := widen(d.First, s.nextDelivery)
	last := d.Last.Or(d.First)
	if last < d.First && int32(last-d.First) < 0 { // backwards, and not because the ids have wrapped
		return nil
	}
	return s.unsettled.between(first, first+int64(last-d.First))
}

func (s *session) holdsAny(d *wire.Disposition) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.named(d), func(d sent) bool { return d.by != nil })
}

// settle makes one request for each run of a link's deliveries in the range.
func (s *session) settle(d *wire.Disposition, st broker.Settlement) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for rest := s.named(d); len(rest) > 0; {
		l, run := rest[0].by, st
		if l == nil {
			rest = rest[1:]
			continue
		}
		run.First, run.Outcome = rest[0].tag, cmp.Or(st.Outcome, l.fallback)
		for ; len(rest) > 0 && rest[0].by == l; rest = rest[1:] {
			run.Last, rest[0].by = rest[0].tag, nil
			s.unsettled.over++
		}
		// Any other refusal is of a message that the broker has taken back, and dooms the transaction.
		if err := l.consumer.Settle(run, nil); isFatal(err) {
			return err
		}
	}
	if 2*s.unsettled.over > len(s.unsettled.list) {
		s.unsettled.compact()
	}
	return nil
}

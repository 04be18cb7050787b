package broker

import (
	"cmp"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Outcome is what a consumer says of deliveries.
type Outcome uint8

// The outcomes.
const (
	// Accept consumes the messages.
	Accept Outcome = iota + 1
	// Retry gives them back as failed: the attempt counts, and the retry delay applies.
	Retry
	// Release gives them back untried.
	Release
	// Reject dead-letters them.
	Reject
	// GiveUp is Reject, or Retry where the destination sets its own max_attempts.
	GiveUp
	// Expire ends messages whose time ran out while the client held them.
	Expire
	// Received says that the application has them, and all before. They stay
	// unsettled, but no longer count against the window.
	Received
	// Failed counts an attempt after which the client keeps them to try again.
	Failed
)

// Settlement speaks of a consumer's deliveries with tags from First through Last.
type Settlement struct {
	// First is 0 for the oldest.
	First, Last uint64
	Outcome     Outcome
	// Count, unless 0, is how many deliveries the client believes that it settles.
	// If there are more, none is settled, since it has not seen them all.
	Count int
	// Transaction, if set, puts off the outcome until it commits. That fails if a
	// delivery is missing.
	Transaction *Transaction
	// Reason goes into the history, and the dead letter.
	Reason string
}

// Settle applies a settlement to those of its deliveries that are still unsettled.
// It returns ErrNotFound if there is none. done is called once the result is durable.
func (c *Consumer) Settle(st Settlement, done Done) error {
	s := c.session
	b := s.lock()
	defer s.unlock()
	if s.ended != nil {
		return s.ended
	}
	from, to := c.outstanding.between(st.First, st.Last)
	chosen := c.outstanding.list[from:to]
	if len(chosen) > 0 {
		c.seenThrough = max(c.seenThrough, chosen[len(chosen)-1].tag)
	}
	if st.Outcome == Received || st.Outcome == Failed || c.browser != nil {
		c.noteProgress(from, to, st.Outcome)
		b.confirm(s, done, nil)
		return nil
	}
	if err := c.checkSettlement(chosen, st); err != nil {
		if st.Transaction != nil {
			st.Transaction.doom(err)
		}
		return err
	}
	if st.Transaction != nil {
		c.settlesInTransactions = true
	}
	var buried []*delivery.Entry
	end, stored := s.ending(st.Outcome, st.Reason, 0), false
	for i := range chosen {
		h := &chosen[i]
		if c.free(h); !h.entry.Delivered() {
			continue
		}
		if h.tx = st.Transaction; h.tx != nil {
			h.sub.Lock(h.entry)
			h.tx.settled = append(h.tx.settled, settled{h.sub, h.entry, st.Outcome, st.Reason, s.party})
			continue
		}
		stored = stored || h.entry.Stored || st.Outcome != Accept
		buried = b.settle(h.sub, h.entry, st.Outcome, end, buried)
	}
	c.outstanding.trim()
	c.refill()
	if len(buried) > 0 {
		b.bury(buried, end, s, done)
	} else {
		b.confirmAfter(stored, s, done)
	}
	return nil
}

func (c *Consumer) checkSettlement(chosen []held, st Settlement) error {
	tx := st.Transaction
	if tx != nil {
		if err := tx.checkOpen(); err != nil {
			return err
		}
	}
	present, expired := 0, 0
	for i := range chosen {
		if h := &chosen[i]; h.entry.Delivered() || tx != nil && h.tx == tx && h.entry.Held() {
			present++
			// Old clients drop an expired message without a word, and do not count it.
			if at := h.entry.Expiration; at > 0 && at <= c.session.broker.now {
				expired++
			}
		}
	}
	switch {
	case present == 0 || tx != nil && present < st.Count:
		return refuse(ErrNotFound, "a message being acknowledged is not held by this consumer: it was sent to an earlier connection, or has been taken back")
	case st.Count > 0 && present-expired > st.Count:
		return refuse(ErrInvalid, "an acknowledgement of %d messages spans %d that were delivered, so none is acknowledged", st.Count, present)
	}
	return nil
}

// noteProgress takes a report that settles nothing.
func (c *Consumer) noteProgress(from, to int, outcome Outcome) {
	list := c.outstanding.list
	for i := to - 1; i >= 0 && (i >= from || list[i].open); i-- {
		h := &list[i]
		if c.free(h); h.entry == nil || !h.entry.Delivered() || i < from {
			continue
		}
		switch {
		case outcome == Received:
			h.entry.Seen()
		case !c.settlesInTransactions: // else the rollback has counted it
			h.entry.Seen()
			h.sub.Failed(h.entry, c.session.broker.fx(h.sub))
		}
	}
	c.outstanding.trim()
	c.refill()
}

func (c *Consumer) free(h *held) {
	if h.open {
		h.open = false
		c.open--
	}
}

// ending is how, why and by whom messages are ended.
type ending struct {
	outcome     store.Outcome
	reason      string
	by          message.Party
	transaction uint64
}

// maxReasonLength bounds what a client's reason adds to history and dead letters.
const maxReasonLength = 2048

func (s *Session) accepted(transaction uint64) ending { return s.ending(Accept, "", transaction) }

func (s *Session) ending(outcome Outcome, reason string, transaction uint64) ending {
	return endingFor(outcome, reason, s.party, transaction)
}

func endingFor(outcome Outcome, reason string, by message.Party, transaction uint64) ending {
	end := ending{outcome: store.Done, by: by, transaction: transaction}
	switch outcome {
	case Expire:
		end.outcome, end.reason = store.Expired, expiredReason
	case Reject, GiveUp:
		end.outcome, end.reason = store.Dead, shorten(cmp.Or(reason, "its consumer rejected it"), maxReasonLength)
	}
	return end
}

// settle applies an outcome to an entry, or adds the entry to those that the caller must bury.
func (b *Broker) settle(sub *subscription, e *delivery.Entry, outcome Outcome, end ending, buried []*delivery.Entry) []*delivery.Entry {
	if outcome == GiveUp && e.AttemptsIfFailed() < sub.Policy.MaxAttempts {
		outcome = Retry
	}
	switch outcome {
	case Accept:
		b.end(sub, e, end)
	case Retry, Release:
		sub.Release(b.now, e, outcome == Retry, b.fx(sub))
	default:
		buried = append(buried, sub.Withdraw(e))
	}
	return buried
}

// end removes a taken entry for good, and writes its history.
func (b *Broker) end(sub *subscription, e *delivery.Entry, end ending) {
	if e.Stored {
		t := b.pipeline.open
		t.Sync = t.Sync || !e.Spilled
		t.Ended = append(t.Ended, store.Ending{
			Ref: e.Ref, Outcome: end.outcome, At: b.now, Subscriber: sub.label, By: end.by, Transaction: end.transaction, Reason: end.reason,
		})
	}
	sub.addCount(e.Type, -1)
	sub.ended[end.outcome]++
	if sub.End(e) {
		b.touch(sub)
	}
}

package broker

import (
	"context"
	"slices"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Repair is an operator's act on the messages that a selection had when it began.
// Each message is repaired whole or not at all; a repair that is cut short keeps what it did.
type Repair struct {
	Selection
	// Limit, unless 0, is the most messages to act on.
	Limit int
	// DryRun only counts.
	DryRun bool
	// Progress, if set, is told the count so far after each page.
	Progress func(Repaired)
}

// Repaired counts what a repair did, or would do.
type Repaired struct {
	Count int
	// InFlight messages were left, because a consumer or a transaction has them.
	InFlight int
	// Refused messages were left, because they could not be sent. Refusal says why the first was.
	Refused int
	Refusal string
}

func (r *Repaired) refuse(err error) {
	if r.Refused++; r.Refusal == "" {
		r.Refusal = err.Error()
	}
}

// Purge ends the selected messages. They stay in the history, from which Replay can send them again.
func (s *Session) Purge(ctx context.Context, r Repair) (result Repaired, err error) {
	err = s.repair(ctx, r, &result, nil, "purged", nil)
	return result, err
}

// Move sends the selected messages to another destination, and ends them in the same commit.
func (s *Session) Move(ctx context.Context, r Repair, to message.Destination) (result Repaired, err error) {
	if err := firstError(checkName(to), checkSingle(to)); err != nil {
		return result, err
	}
	err = s.repair(ctx, r, &result, nil, "moved to "+to.String(), func(m *message.Message) error {
		m.Destination = to
		return s.resend(m, "")
	})
	return result, err
}

// Retry sends dead letters back where they came from: those that wait in the
// target, and those that came from the target and wait in its dead-letter queue.
func (s *Session) Retry(ctx context.Context, r Repair) (result Repaired, err error) {
	b := s.lock()
	r.Target = b.byTopic(r.Target)
	origin := r.Target
	deadLetters := Target{Destination: b.settingsFor(origin.Destination).deadLetterQueue()}
	hasDeadLetters := deadLetters != origin && b.destinations[deadLetters.Destination] != nil
	_, err = b.existing(origin.Destination)
	b.mu.Unlock()
	sendBack := func(m *message.Message) error {
		subscription := subscriptionOf(m)
		m.Destination, m.OriginalDestination = m.OriginalDestination, message.Destination{}
		m.Properties = m.Properties.Without(PropertyFailureCause, PropertyOriginalExpiration, PropertySubscription)
		if m.Destination.Kind.IsTopic() && subscription == "" {
			return refuse(ErrNotFound, "it died with a subscriber of %s that was not durable; move it there to send it to every subscriber", m.Destination)
		}
		return s.resend(m, subscription)
	}
	cameFromOrigin := func(m *message.Message) bool {
		return m.OriginalDestination == origin.Destination && (origin.Subscription == "" || origin.Subscription == subscriptionOf(m))
	}
	if err == nil && !origin.Destination.Kind.IsTopic() {
		err = s.repair(ctx, r, &result, func(m *message.Message) bool { return isDeadLetter(m) && !cameFromOrigin(m) }, "retried", sendBack)
	}
	if r.Target = deadLetters; err == nil && hasDeadLetters {
		err = s.repair(ctx, r, &result, func(m *message.Message) bool { return isDeadLetter(m) && cameFromOrigin(m) }, "retried", sendBack)
	}
	return result, err
}

func isDeadLetter(m *message.Message) bool {
	_, dead := m.Properties.Get(PropertyFailureCause)
	return dead && !m.OriginalDestination.IsZero()
}

func subscriptionOf(deadLetter *message.Message) string {
	value, _ := deadLetter.Properties.Get(PropertySubscription)
	name, _ := value.(string)
	return name
}

// repair ends each selected message that is also eligible, after send, if there is one, has taken a copy.
func (s *Session) repair(ctx context.Context, r Repair, result *Repaired, eligible func(*message.Message) bool, reason string, send func(*message.Message) error) error {
	b := s.broker
	w, err := s.walkOf(r.Target)
	if err != nil {
		return err
	}
	act := func(sub *subscription, e *delivery.Entry) {
		if send != nil {
			copied := *e.Message
			if err := send(&copied); err != nil {
				result.refuse(err)
				sub.Release(b.now, e, false, b.fx(sub))
				return
			}
		}
		b.end(sub, e, ending{outcome: store.Removed, reason: reason, by: s.party})
		result.Count++
	}
	err = b.eachSelected(ctx, w, r.Selection, eligible == nil, func(items []store.Item) (bool, error) {
		if eligible != nil {
			items = slices.DeleteFunc(items, func(item store.Item) bool { return !eligible(item.Message) })
		}
		var places []store.Place
		for i, taken := range b.inFlight(w.sub, items) {
			if taken {
				result.InFlight++
			} else if r.Limit == 0 || result.Count+len(places) < r.Limit {
				places = append(places, items[i].Place)
			}
		}
		if r.DryRun {
			result.Count += len(places)
		} else if err := b.read(func() error { return b.claimAndFetch(places, act) }); b.failOn(err) {
			return false, err
		}
		return r.report(*result), nil
	})
	return s.finishRepair(r, reason, *result, err)
}

// report tells of progress, and reports whether the repair should go on.
func (r *Repair) report(result Repaired) bool {
	if r.Progress != nil {
		r.Progress(result)
	}
	return r.Limit == 0 || result.Count < r.Limit
}

func (s *Session) finishRepair(r Repair, what string, result Repaired, err error) error {
	if !r.DryRun && result.Count > 0 {
		s.broker.log.Info("messages "+what, "from", r.String(), "where", r.Where, "count", result.Count, "user", s.User, "agent", s.party.Agent)
	}
	return firstError(err, s.broker.barrier())
}

// resend publishes a copy of a stored message: to its destination, or to one subscription there.
func (s *Session) resend(m *message.Message, only string) error {
	b := s.broker
	if err := b.disk.check(m); err != nil {
		return err
	}
	d, err := b.resolve(m.Destination)
	if err != nil {
		return err
	}
	defer b.dropIfUnheard(d)
	m.ID, m.CausedBy, m.EnqueuedAt, m.Transaction, m.Sender = b.newIDs(1), m.ID, b.now, 0, s.party
	b.label(m)
	if only == "" {
		b.publish(d, m, false)
		return nil
	}
	sub, err := b.find(Target{m.Destination, only})
	if err == nil {
		b.enqueue(d, m, []*subscription{sub}, false)
	}
	return err
}

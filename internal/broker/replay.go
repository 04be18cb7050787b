package broker

import (
	"context"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Replay sends a destination's retained messages again, in the order they ended:
// to the same place, or to another if to is set. A target that names a
// subscription replays what that one had, and to it alone. Each copy is a new
// message, with no time to live.
func (s *Session) Replay(ctx context.Context, r Repair, to message.Destination) (result Repaired, err error) {
	b := s.lock()
	r.Target = b.byTopic(r.Target)
	d, err := b.existing(r.Destination)
	b.mu.Unlock()
	matches, badRule := r.Matcher()
	if err = firstError(err, badRule, checkSingle(to), b.barrier()); err != nil {
		return result, err
	}
	only := ""
	if to.IsZero() {
		to, only = r.Destination, r.Subscription
	}
	// A topic's message ends once for each subscription, and is sent once.
	endings := map[uint64]uint32{}
	replay := func(e store.Ending) error {
		if r.Subscription != "" && e.Subscriber != r.Subscription {
			return nil
		}
		if earlier := endings[e.Message]; e.Shares > 1 && r.Subscription == "" {
			if endings[e.Message]++; earlier+1 == e.Shares {
				delete(endings, e.Message)
			}
			if earlier > 0 {
				return nil
			}
		}
		m, err := b.store.Message(d.id, e.Message)
		if err != nil || m == nil || !matches(m, int(e.Attempts)) {
			return err
		}
		if !r.DryRun {
			m.Destination, m.Label, m.Expiration = to, message.Label{}, 0
			if err := b.lockWithRoom(); err != nil {
				return err
			}
			defer b.unlock()
			if err := s.resend(m, only); err != nil {
				return err
			}
		}
		result.Count++
		return nil
	}
	err = b.read(func() error {
		var failure error
		err := b.store.History(d.id, func(e store.Ending) bool {
			before := result.Count
			if failure = firstError(ctx.Err(), context.Cause(b.stopping)); failure == nil {
				failure = replay(e)
			}
			if result.Count != before && (result.Count%browsePage == 0 || result.Count == r.Limit) {
				return r.report(result)
			}
			return failure == nil
		})
		return firstError(err, failure)
	})
	return result, s.finishRepair(r, "replayed", result, err)
}

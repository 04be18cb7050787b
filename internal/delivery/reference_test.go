package delivery

import (
	"slices"
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// reference is the rules of delivery said plainly: the whole backlog in one
// slice, searched from its start for every question.
type reference struct {
	now       int64
	policy    Policy
	backlog   []*plainMessage
	consumers []*Consumer // in the order attached
	groups    map[string]*plainGroup
}

type plainState string

const (
	isWaiting plainState = "waiting"
	isHeld    plainState = "held"
	isLocked  plainState = "locked"
	isResting plainState = "waiting for its retry"
	isClaimed plainState = "claimed"
	// isExpired and isExhausted are claimed too, by the subscription's own choice.
	isExpired   plainState = "expired"
	isExhausted plainState = "exhausted"
	isGone      plainState = "gone"
)

type plainMessage struct {
	store.Item
	stored bool
	state  plainState
	holder *Consumer
	// group is the one that the message was taken in, which may have closed since.
	group                                    *plainGroup
	blocks, counted, clientCounts, discarded bool
	// entry is what the subscription last handed out for it.
	entry *Entry
	// reported is set once it has been among the effects as expired or exhausted.
	reported bool
}

type plainGroup struct{ owner *Consumer }

func (r *reference) all(states ...plainState) []*plainMessage {
	return slices.DeleteFunc(slices.Clone(r.backlog), func(m *plainMessage) bool { return !slices.Contains(states, m.state) })
}

func (r *reference) exclusive() (chosen *Consumer) {
	for _, c := range r.consumers {
		if c.Exclusive && (chosen == nil || c.Priority > chosen.Priority) {
			chosen = c
		}
	}
	return chosen
}

// next returns the only message that may go to a consumer now.
func (r *reference) next(c *Consumer) (best *plainMessage) {
	if only := r.exclusive(); only != nil && only != c {
		return nil
	}
	for _, m := range r.backlog {
		if m.state == isWaiting && (best == nil || m.Priority > best.Priority) && !m.Message.Expired(r.now) && m.NotBefore <= r.now &&
			(c.Selector == nil || c.Selector.Match(m.Message, int(m.Attempts))) && r.admits(c, m.Message) {
			best = m
		}
	}
	return best
}

func (r *reference) admits(c *Consumer, m *message.Message) bool {
	g := r.groups[m.Group]
	if g == nil {
		return true
	}
	for _, other := range r.backlog {
		if other.group == g && (other.blocks || g.owner == nil) {
			return false
		}
	}
	return g.owner == nil || g.owner == c
}

func (r *reference) enterGroup(m *plainMessage) {
	if name := m.Message.Group; name != "" && m.group == nil {
		if r.groups[name] == nil {
			r.groups[name] = &plainGroup{}
		}
		m.group = r.groups[name]
	}
}

func (r *reference) deliver(c *Consumer, m *plainMessage) (firstInGroup bool) {
	m.state, m.holder, m.clientCounts = isHeld, c, c.Redelivers
	m.discarded = c.Discards && !m.stored && !m.Message.Persistent
	if r.enterGroup(m); m.group == nil {
		return false
	}
	firstInGroup, m.group.owner = m.group.owner != c, c
	if m.Message.GroupSequence < 0 {
		delete(r.groups, m.Message.Group)
	}
	return firstInGroup
}

func (m *plainMessage) become(state plainState) {
	m.state, m.holder = state, nil
	if state == isWaiting || state == isGone {
		m.group, m.blocks, m.counted, m.clientCounts, m.entry = nil, false, false, false, nil
	}
}

// fail counts an attempt, and reports whether it was the last.
func (r *reference) fail(m *plainMessage) bool {
	if !m.counted {
		m.counted = true
		m.Attempts++
	}
	if r.policy.MaxAttempts == 0 {
		return !m.clientCounts && m.Attempts >= DefaultMaxAttempts
	}
	return int(m.Attempts) >= r.policy.MaxAttempts
}

func (r *reference) release(m *plainMessage, failed bool) {
	switch {
	case failed && r.fail(m), m.discarded:
		m.become(isExhausted)
	case m.Message.Expired(r.now):
		m.become(isExpired)
	case failed && r.policy.RetryDelay > 0:
		delay := r.policy.RetryDelay
		for range m.Attempts - 1 {
			delay = min(delay*time.Duration(max(r.policy.Backoff, 1)), r.policy.MaxRetryDelay)
		}
		r.rest(m, r.now+delay.Milliseconds())
	case m.NotBefore > r.now:
		r.rest(m, m.NotBefore)
	default:
		m.become(isWaiting)
	}
}

func (r *reference) rest(m *plainMessage, until int64) {
	m.become(isResting)
	m.NotBefore, m.blocks = until, true
	r.enterGroup(m)
}

func (r *reference) tick() {
	for _, m := range r.all(isResting) {
		if m.Message.Expired(r.now) {
			m.become(isExpired)
		} else if m.NotBefore <= r.now {
			m.become(isWaiting)
		}
	}
}

// seat sets the consumers. A group loses an owner that has left, or that must give way to an exclusive one.
func (r *reference) seat(consumers []*Consumer) {
	r.consumers = consumers
	only := r.exclusive()
	for _, g := range r.groups {
		if !slices.Contains(consumers, g.owner) || only != nil && g.owner != only {
			g.owner = nil
		}
	}
}

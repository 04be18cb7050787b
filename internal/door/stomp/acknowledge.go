package stomp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
)

// sent is a message that awaits ACK or NACK. Before 1.2, clients speak of it by its id.
type sent struct {
	tag uint64
	id  string
}

func byTag(m sent, tag uint64) int { return cmp.Compare(m.tag, tag) }

// unacked lists what a subscription's client may acknowledge, by tag.
type unacked struct {
	list []sent
	// tags has the ids of those, and of the ones that wait in a transaction.
	tags map[string]uint64
}

// nameFor returns a delivery's message-id: the sender's, unless an ACK could not name it by that alone.
func (u *unacked) nameFor(d *broker.Delivery) string {
	id := d.Message.Label.String()
	_, taken := u.tags[id]
	altered := func(r rune) bool { return r < ' ' || r == unicode.ReplacementChar }
	if taken || id == "" || len(id) > broker.MaxNameLength || id != strings.TrimSpace(id) || strings.ContainsFunc(id, altered) {
		return "ID:delivery-" + strconv.FormatUint(d.Tag, 10)
	}
	return id
}

func (u *unacked) add(m sent) {
	if u.list = append(u.list, m); m.id == "" {
		return
	}
	if u.tags == nil {
		u.tags = map[string]uint64{}
	}
	u.tags[m.id] = m.tag
}

// take removes a message from the list, with all before it if cumulative, and returns them.
func (s *subscription) take(tag uint64, cumulative bool) []sent {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.unacked.list
	at, found := slices.BinarySearchFunc(list, tag, byTag)
	if !found {
		return nil
	}
	if !cumulative { // most are near the front, so that is the side to move
		m := list[at]
		copy(list[1:], list[:at])
		list[0], at = m, 0
	}
	s.unacked.list = list[at+1:]
	return list[:at+1]
}

// putBack undoes take.
func (s *subscription) putBack(taken []sent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, _ := slices.BinarySearchFunc(s.unacked.list, taken[len(taken)-1].tag, byTag)
	s.unacked.list = slices.Insert(s.unacked.list, at, taken...)
	slices.SortFunc(s.unacked.list[:at+len(taken)], func(x, y sent) int { return byTag(x, y.tag) })
}

// settle passes on the outcome of messages that were taken.
func (s *subscription) settle(taken []sent, st broker.Settlement, done broker.Done) error {
	if taken[0].id != "" { // first, as a retry may be delivered at once
		s.mu.Lock()
		for _, m := range taken {
			delete(s.unacked.tags, m.id)
		}
		s.mu.Unlock()
	}
	// One span could cover messages that wait in a transaction.
	for ; len(taken) > 1 && s.staged > 0; taken = taken[1:] {
		st.First, st.Last = taken[0].tag, taken[0].tag
		if err := s.Settle(st, nil); err != nil {
			return err
		}
	}
	st.First, st.Last = taken[0].tag, taken[len(taken)-1].tag
	return s.Settle(st, done)
}

func (c *connection) acknowledge(f *wire.Frame, done broker.Done) error {
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	header := "message-id"
	if c.version == wire.V12 {
		header = "id"
	}
	id, err := f.Require(header)
	if err != nil {
		return c.doom(tx, err)
	}
	st := settlementOf(f)
	var taken []sent
	s, tag := c.findDelivery(id, f.Get("subscription"))
	if s != nil {
		// As in ActiveMQ, a NACK speaks of one message in either mode.
		taken = s.take(tag, s.mode == ackCumulative && st.Outcome == broker.Accept)
	}
	switch {
	case len(taken) > 0 && tx != nil:
		return tx.stage(s, taken, st, done)
	case len(taken) > 0:
		return s.settle(taken, st, done)
	case s != nil && s.browser, tx != nil && tx.has(s, tag, st.Outcome):
		confirm(done)
		return nil
	default:
		return c.doom(tx, fmt.Errorf("no message with the %s %.200q awaits acknowledgement on this connection", header, id))
	}
}

func settlementOf(f *wire.Frame) broker.Settlement {
	switch {
	case f.Command == wire.Ack:
		return broker.Settlement{Outcome: broker.Accept}
	case f.Flag("requeue"):
		return broker.Settlement{Outcome: broker.Retry}
	default:
		return broker.Settlement{Outcome: broker.Reject, Reason: "its STOMP consumer sent NACK"}
	}
}

// findDelivery returns the subscription that an acknowledgement is for, if there is one, and the tag that it names.
func (c *connection) findDelivery(id, subscriptionID string) (*subscription, uint64) {
	if c.version == wire.V12 {
		first, second, _ := strings.Cut(id, "-")
		number, _ := strconv.ParseUint(first, 10, 64) // 0 names nothing
		tag, _ := strconv.ParseUint(second, 10, 64)
		return c.subscriptions[number], tag
	}
	if s := c.subscriptionIDs[subscriptionID]; subscriptionID != "" {
		if s == nil {
			return nil, 0
		}
		return s, s.tagOf(id)
	}
	// Several subscriptions may have the same topic message. The first sent is taken as meant.
	var holder *subscription
	var first uint64
	for _, s := range c.subscriptions {
		if tag := s.tagOf(id); tag != 0 && (holder == nil || tag < first) {
			holder, first = s, tag
		}
	}
	return holder, first
}

func (s *subscription) tagOf(id string) uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unacked.tags[id]
}

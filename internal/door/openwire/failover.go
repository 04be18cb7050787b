package openwire

import (
	"errors"

	wire "github.com/weirmq/weir/internal/codec/openwire"
)

// replay follows what a failover client sends after it reconnects. Such a client
// repeats an open transaction's sends but not its acks, and at times commits it all
// the same, so that the messages it consumed would be worked on twice. It numbers
// its commands without a break, which shows where an ack may have been lost.
type replay struct {
	// underWay holds until the first ack or commit, neither of which is ever replayed.
	underWay bool
	// highest is the highest command id so far, and afterGap the last that skipped some.
	highest, afterGap int32
}

func (r *replay) note(id int32) {
	if id-1 > r.highest {
		r.afterGap = id
	}
	r.highest = max(r.highest, id)
}

var errAckLost = errors.New("its acknowledgements may have been lost in a failover")

// doomIfAckLost fails a replayed transaction that ends with no ack, if its session has
// a consumer and a command is missing just where that consumer's ack would be.
func (c *connection) doomIfAckLost(tx *transaction) {
	if tx == nil || !tx.replayedWithoutAck || tx.lastSend == 0 || c.replay.afterGap <= tx.lastSend {
		return
	}
	for id := range c.consumers {
		if id.Session == tx.sendingSession {
			c.session.Doom(tx.Transaction, errAckLost)
			return
		}
	}
}

// reconnectIfStranded follows a poison ack that could not be applied. A failover can leave a
// client with a batch of old and new deliveries that no range describes. Once it has given
// up on that, the new ones would stay with it unseen, and only a reconnect takes them back.
func (c *connection) reconnectIfStranded(r *consumer, ack *wire.MessageAck) {
	if !c.failover || r == nil || ack.Type != wire.AckPoison || ack.Count <= 1 {
		return
	}
	_, holdsFirst := r.Find(ack.First.Label)
	_, holdsLast := r.Find(ack.Last.Label)
	if holdsFirst || holdsLast {
		c.link.Log.Warn("closing a connection whose client gave up on messages that it cannot name", "messages", ack.Count)
		c.out.Close()
		for _, each := range c.consumers {
			each.Leave(false) // what was only sent ahead is not to blame
		}
	}
}

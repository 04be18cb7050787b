package broker

import (
	"hash/maphash"
	"slices"
	"sort"

	"github.com/weirmq/weir/internal/delivery"
	"github.com/weirmq/weir/internal/message"
)

// held is a delivery that a consumer may still speak of.
type held struct {
	tag, label uint64
	sub        *subscription
	// entry is nil for a browser's.
	entry *delivery.Entry
	// open deliveries count against the window.
	open bool
	// tx is the transaction in which it was last settled.
	tx *Transaction
}

// over reports whether nothing more can be said of the delivery.
func (h *held) over() bool { return !h.open && (h.entry == nil || !h.entry.Held()) }

// outstanding lists a consumer's deliveries by tag. Those that are over go lazily.
type outstanding struct {
	list      []held
	compactAt int
}

func (o *outstanding) add(h held) {
	if len(o.list) >= o.compactAt {
		o.list = slices.DeleteFunc(o.list, func(h held) bool { return h.over() })
		o.compactAt = 2*len(o.list) + 64
	}
	o.list = append(o.list, h)
}

// trim drops the oldest deliveries while they are over.
func (o *outstanding) trim() {
	n := 0
	for n < len(o.list) && o.list[n].over() {
		n++
	}
	clear(o.list[:n])
	if n == len(o.list) {
		o.list = o.list[:0]
	} else {
		o.list = o.list[n:]
	}
}

// search returns the index of the first delivery with a tag of at least the one given.
func (o *outstanding) search(tag uint64) int {
	if len(o.list) == 0 || o.list[0].tag >= tag {
		return 0
	}
	return sort.Search(len(o.list), func(i int) bool { return o.list[i].tag >= tag })
}

// between returns the indexes of the deliveries from one tag through another.
func (o *outstanding) between(first, last uint64) (from, to int) {
	from = o.search(first)
	for to = from; to < len(o.list) && o.list[to].tag <= last; {
		to++
	}
	return from, to
}

var labelSeed = maphash.MakeSeed()

func hashLabel(l message.Label) uint64 {
	l.Text = ""
	return maphash.Comparable(labelSeed, l)
}

// Find returns the tag under which the consumer holds the message with a label.
// After a failover, a client speaks of messages by the tags of its old connection.
func (c *Consumer) Find(label message.Label) (tag uint64, found bool) {
	c.session.lock()
	defer c.session.unlock()
	hash := hashLabel(label)
	for i := range c.outstanding.list {
		if h := &c.outstanding.list[i]; h.label == hash && !h.over() {
			return h.tag, true
		}
	}
	return 0, false
}

// failedIfSeen tells which of a closing consumer's deliveries count an attempt. A
// client that closes many consumers names only the last tag that any of them saw.
// For the others, a delivery before it may have been seen: it is marked as
// redelivered, but its count must not grow, or healthy messages would die.
func (c *Consumer) failedIfSeen(seen uint64) func(*delivery.Entry) bool {
	if c.session.broker.halted != nil { // the messages are not to blame
		seen = min(seen, uint64(seenUnsure))
	}
	from, to := c.outstanding.between(seen, seen)
	certain := seen == uint64(SeenAll) || from < to || seen == c.seenThrough
	return func(e *delivery.Entry) bool {
		if e.Tag > seen || certain || e.Tag <= c.seenThrough {
			return e.Tag <= seen
		}
		e.MarkRedelivered(&c.session.broker.effects.Effects)
		return false
	}
}

package broker

import (
	"strconv"

	"github.com/weirmq/weir/internal/store"
)

const (
	reservationKey  = "reserved"
	reservationSize = 1 << 20
)

// numbers come from blocks reserved in the store, so that none is used twice
// even if what it named was never stored.
type numbers struct {
	// nextID numbers messages. nextSerial numbers the rest: positions,
	// transactions, destinations and subscriptions.
	nextID, nextSerial uint64
	// reserved is the bound in the latest batch, and durable that in the latest committed one.
	reserved, durable uint64
}

// covered reports whether every number given out so far is durably reserved.
func (n *numbers) covered() bool { return max(n.nextID, n.nextSerial) <= n.durable }

// newIDs returns the first of count consecutive message ids.
func (b *Broker) newIDs(count int) uint64 { return b.draw(&b.numbers.nextID, uint64(count)) }

func (b *Broker) newSerial() uint64 { return b.draw(&b.numbers.nextSerial, 1) }

func (b *Broker) draw(next *uint64, count uint64) uint64 {
	*next += count
	// Reserving early means that nobody waits for it.
	if *next+reservationSize/2 > b.numbers.reserved {
		b.numbers.reserved = *next + reservationSize
		b.putRecord(store.BrokerRecord, reservationKey, strconv.AppendUint(nil, b.numbers.reserved, 10))
	}
	return *next - count
}

package broker

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// Backlog counts the messages of a queue, of a subscription, or of all a topic's subscriptions.
type Backlog struct {
	// Delayed messages wait for their schedule or for a retry.
	Ready, InFlight, Delayed int64
	Consumers                int
	// Oldest is when the oldest ready, in-flight or retrying message arrived; zero if there is none.
	Oldest time.Time
	// ByType counts those same messages by their type, with "" for none.
	ByType map[string]int64
	// The rest are totals since the broker started. Discarded counts those expired
	// and dead messages that were not persistent, and so are gone.
	Done, Expired, Dead, Removed, Discarded uint64
}

// DestinationStats describes a destination.
type DestinationStats struct {
	Destination message.Destination
	// Settings are those in effect, patterns included.
	Settings Settings
	Backlog
	// Enqueued is a total since the broker started.
	Enqueued      uint64
	Subscriptions []SubscriptionStats
}

// SubscriptionStats describes a subscription to a topic. One that spans several topics counts them all.
type SubscriptionStats struct {
	// Name is empty for one that ends with its consumer.
	Name, Where     string
	Durable, Shared bool
	Backlog
}

func (sub *subscription) ready() int64 {
	retrying, inFlight := sub.Taken()
	return max(sub.count-int64(sub.pending+retrying+inFlight), 0)
}

func (sub *subscription) backlog() Backlog {
	retrying, inFlight := sub.Taken()
	counts := Backlog{
		Ready: sub.ready(), InFlight: int64(inFlight), Delayed: int64(retrying), Consumers: len(sub.Consumers()), ByType: map[string]int64{},
		Done: sub.ended[store.Done], Expired: sub.ended[store.Expired], Dead: sub.ended[store.Dead], Removed: sub.ended[store.Removed], Discarded: sub.discarded,
	}
	untyped := sub.count
	for name, count := range sub.byType {
		counts.ByType[name], untyped = count, untyped-count
	}
	if untyped > 0 {
		counts.ByType[""] = untyped
	}
	return counts
}

func (sum *Backlog) add(part Backlog) {
	sum.Ready, sum.InFlight, sum.Delayed, sum.Consumers = sum.Ready+part.Ready, sum.InFlight+part.InFlight, sum.Delayed+part.Delayed, sum.Consumers+part.Consumers
	sum.Done, sum.Expired, sum.Dead = sum.Done+part.Done, sum.Expired+part.Expired, sum.Dead+part.Dead
	sum.Removed, sum.Discarded = sum.Removed+part.Removed, sum.Discarded+part.Discarded
	sum.Oldest = earlier(sum.Oldest, part.Oldest)
	for name, count := range part.ByType {
		sum.ByType[name] += count
	}
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Destinations lists every destination but the advisory topics, by name.
func (s *Session) Destinations() []message.Destination {
	b := s.lock()
	names := slices.Collect(maps.Keys(b.destinations))
	b.mu.Unlock()
	names = slices.DeleteFunc(names, isAdvisory)
	slices.SortFunc(names, compareNames)
	return names
}

// Stats describes one destination. It reads the head of each backlog, and scans nothing.
func (s *Session) Stats(name message.Destination) (DestinationStats, error) {
	b := s.lock()
	d, err := b.existing(name)
	if err != nil {
		b.mu.Unlock()
		return DestinationStats{}, err
	}
	stats := DestinationStats{Destination: name, Settings: d.settings, Enqueued: d.enqueued, Backlog: Backlog{Delayed: d.delayed, ByType: map[string]int64{}}}
	subs := d.subscriptions()
	parts := make([]SubscriptionStats, len(subs))
	for i, sub := range subs {
		parts[i] = SubscriptionStats{Name: sub.label, Where: sub.Selector, Durable: sub.durable, Shared: sub.Shared, Backlog: sub.backlog()}
	}
	b.mu.Unlock()
	for i, sub := range subs {
		if part := &parts[i]; part.Ready+part.InFlight+part.Delayed > 0 {
			if part.Oldest, err = b.oldest(sub); err != nil {
				return stats, err
			}
		}
		stats.add(parts[i].Backlog)
	}
	if name.Kind.IsTopic() {
		slices.SortStableFunc(parts, func(x, y SubscriptionStats) int { return cmp.Compare(x.Name, y.Name) })
		stats.Subscriptions = parts
	}
	return stats, nil
}

// oldest compares the first message of each lane.
func (b *Broker) oldest(sub *subscription) (oldest time.Time, err error) {
	for priority := range uint8(message.MaxPriority + 1) {
		b.mu.Lock()
		floor, occupied := sub.Floor(priority)
		head := sub.EnqueuedAt(priority, floor)
		b.mu.Unlock()
		if !occupied {
			continue
		}
		if head == 0 {
			w := &walk{sub: sub, priority: int(priority), lowest: int(priority), end: math.MaxUint64 - 1, pageSize: 1}
			items, err := b.next(w, true)
			if err != nil {
				return oldest, err
			}
			if len(items) == 0 {
				continue
			}
			head = items[0].EnqueuedAt
		}
		oldest = earlier(oldest, time.UnixMilli(head))
	}
	return oldest, nil
}

// ConnectionStats describes a session.
type ConnectionStats struct {
	Identity
	Since time.Time
	// Sent and Received count messages.
	Sent, Received uint64
	Transactions   int
	// Stalled is set while the client does not read what it has been sent.
	Stalled   bool
	Consumers []ConsumerStats
}

// ConsumerStats describes a consumer.
type ConsumerStats struct {
	Destination            message.Destination
	Subscription, Selector string
	Browser                bool
	// Holding is how many messages it has not settled, and Credit how many more it would take.
	Holding, Credit int
}

// Connections describes every session, oldest first.
func (s *Session) Connections() []ConnectionStats {
	b := s.lock()
	all := make([]ConnectionStats, 0, len(b.sessions))
	for _, other := range b.sessions {
		stats := ConnectionStats{
			Identity: other.Identity, Since: time.UnixMilli(other.since), Sent: other.sent, Received: other.received,
			Transactions: len(other.transactions), Stalled: other.room <= 0,
		}
		for c := range other.consumers {
			if isAdvisory(c.spec.Destination) {
				continue
			}
			consumer := ConsumerStats{c.spec.Destination, c.spec.Subscription.String(), c.spec.Selector, c.spec.Browse, 0, c.credit.Messages}
			for _, at := range c.seats {
				consumer.Holding += at.Holding()
			}
			stats.Consumers = append(stats.Consumers, consumer)
		}
		all = append(all, stats)
	}
	b.mu.Unlock()
	slices.SortFunc(all, func(x, y ConnectionStats) int {
		return cmp.Or(x.Since.Compare(y.Since), cmp.Compare(x.Connection, y.Connection))
	})
	return all
}

// Disconnect ends another session, by the name of its connection.
func (s *Session) Disconnect(connection string) error {
	b := s.lock()
	defer b.unlock()
	other := b.sessions[connection]
	if other == nil {
		return refuse(ErrNotFound, "there is no connection %q", connection)
	}
	other.evict(refuse(ErrClosed, "an operator closed the connection"))
	return nil
}

// Totals describe the broker as a whole.
type Totals struct {
	store.Space
	// DiskFull is set while sends are refused for lack of space.
	DiskFull                            bool
	Connections, Destinations, Prepared int
	// WindowBytes and TransactionBytes are the messages held in memory.
	WindowBytes, TransactionBytes int
}

// Totals describes the broker as a whole.
func (b *Broker) Totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	totals := Totals{
		Space: b.disk.Space, DiskFull: b.disk.fullSince != 0, Connections: len(b.sessions), Destinations: len(b.destinations),
		WindowBytes: b.budget.Used(), TransactionBytes: b.staged,
	}
	for _, tx := range b.branches {
		if tx.prepared {
			totals.Prepared++
		}
	}
	return totals
}

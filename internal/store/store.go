// Package store defines what the broker asks of durable storage: atomic batches
// in, ordered pages out. It holds no messaging rules.
//
// Destinations, subscriptions and messages are known by numbers that the broker
// gives out and never reuses. Times are milliseconds since the Unix epoch.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/weirmq/weir/internal/message"
)

// ErrDamaged marks stored data that cannot be right.
var ErrDamaged = errors.New("the store is damaged")

// Store is durable storage for one broker. One goroutine at a time may call
// Commit, and one Trim; the other methods are safe beside them and each other.
// Reads may see a batch whose Commit has not yet returned.
type Store interface {
	// Commit applies all of the batch or none of it. After an error the outcome
	// is unknown, and the store must be closed and opened again.
	Commit(b *Batch) error

	// Records visits every record of a kind, in the order of their keys. A value
	// is valid only during its visit.
	Records(kind RecordKind, visit func(key string, value []byte) error) error
	// Counts returns how many references and delayed messages there are.
	Counts() Counts

	// Scan reads one page of a lane, in the order of positions.
	Scan(r Range) (Page, error)
	// Expiring lists up to limit references that follow after in the order of
	// expiration, and expire no later than until.
	Expiring(after Expiry, until int64, limit int) ([]Expiry, error)
	// Delays visits the delayed messages that follow after, by due time, until visit returns false.
	Delays(after DelayKey, visit func(Delay) bool) error

	// Message reads a waiting or retained message; nil if there is none.
	Message(destination, id uint64) (*message.Message, error)
	// History visits a destination's retained endings, oldest first, until visit returns false.
	History(destination uint64, visit func(Ending) bool) error
	// Trim removes the history, and the bodies, that the policy no longer keeps.
	Trim(ctx context.Context, now int64, policy Retention) error

	// Space reports on the disk that holds the store.
	Space() (Space, error)
	Close() error
}

// Place is a spot in a subscription. Each priority is a lane of its own.
type Place struct {
	Subscription uint64
	Priority     uint8
	Position     uint64
}

// Ref is a subscription's reference to a message that has not ended.
type Ref struct {
	Place
	Destination, Message uint64
	// Size is the message's, and Shares how many references it began with.
	Size, Shares uint32
	// Type is the name under which the reference is counted.
	Type       string
	EnqueuedAt int64
	Expiration int64
	// Attempts counts failed deliveries; NotBefore is when the next may start.
	Attempts  int32
	NotBefore int64
	// Spilled marks a reference kept only to save memory. It carries its own copy
	// of the message, is not counted, leaves no history and is gone after a restart.
	Spilled bool
}

// Item is a reference with its message.
type Item struct {
	Ref
	Message *message.Message
}

// Range selects the positions from Start.Position up to, but not including, End.
type Range struct {
	Start Place
	End   uint64
	// MaxItems and MaxBytes end a page early, but never before its first item.
	MaxItems, MaxBytes int
	// RefsOnly leaves the messages unread.
	RefsOnly bool
}

// Page holds every item of a Range below the position Next.
type Page struct {
	Items []Item
	Next  uint64
}

// Expiry is a reference in the order of expiration.
type Expiry struct {
	At int64
	Place
}

// DelayKey identifies a delayed message and orders it among the others.
type DelayKey struct {
	Due                  int64
	Destination, Message uint64
}

// Delay is a message that is not yet due.
type Delay struct {
	DelayKey
	// Repeats is how many more times it is delivered after this one; negative for ever.
	Repeats int64
	Content *message.Message
}

// Counts are kept by the batches that change them.
type Counts struct {
	// Refs is keyed by subscription and Ref.Type.
	Refs map[CountKey]int64
	// Delays is keyed by destination.
	Delays map[uint64]int64
}

// CountKey names one count of references.
type CountKey struct {
	Subscription uint64
	Type         string
}

// Forever is the retention that never ends.
const Forever = time.Duration(1<<63 - 1)

// Retention says how long ended messages and their history stay.
type Retention struct {
	// Default applies within Budget bytes, beyond which the oldest goes first.
	Default time.Duration
	Budget  int64
	// Own holds the destinations that set their own time. The budget spares them.
	Own map[uint64]time.Duration
}

// Space is in bytes. Retained is what ended messages hold before compression.
type Space struct {
	Free, Total, Retained int64
}

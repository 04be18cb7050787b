package store

import "github.com/weirmq/weir/internal/message"

// Batch is one atomic change. Its fields are applied in the order declared.
type Batch struct {
	// Records are set, or removed when the value is nil.
	Records []Record
	// Messages are stored once for each destination, however many refer to them.
	// Their ids are above those of earlier batches, unless they are also Undelayed.
	Messages []Stored
	// Added references need their Message only when spilled.
	Added []Item
	// Retried references have new Attempts or NotBefore.
	Retried []Ref
	Ended   []Ending
	// Undelayed messages are removed before Delayed ones are added.
	Undelayed []DelayKey
	Delayed   []Delay
	// ErasedSubscriptions lose their references without history. A message is
	// trimmed by its history, so theirs stay until their destination is erased.
	ErasedSubscriptions []uint64
	// ErasedDestinations lose their messages, delayed ones too, and their history.
	ErasedDestinations []uint64

	// Sync makes Commit return only when the batch, and all before it, would
	// survive a power cut.
	Sync bool
}

// Empty reports whether the batch changes nothing.
func (b *Batch) Empty() bool {
	return len(b.Records)+len(b.Messages)+len(b.Added)+len(b.Retried)+len(b.Ended)+
		len(b.Undelayed)+len(b.Delayed)+len(b.ErasedSubscriptions)+len(b.ErasedDestinations) == 0
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{
		Records: emptied(b.Records), Messages: emptied(b.Messages), Added: emptied(b.Added),
		Retried: emptied(b.Retried), Ended: emptied(b.Ended), Undelayed: emptied(b.Undelayed), Delayed: emptied(b.Delayed),
	}
}

// keptCapacity stops one huge batch from holding its memory for ever.
const keptCapacity = 8192

func emptied[T any](s []T) []T {
	if cap(s) > keptCapacity {
		return nil
	}
	clear(s)
	return s[:0]
}

// RecordKind is a name space of records. The values are stored.
type RecordKind uint8

// The kinds of record.
const (
	BrokerRecord RecordKind = iota + 1
	DestinationRecord
	SubscriptionRecord
	SettingsRecord
	MarkRecord
	PreparedRecord
)

// Record is a named value that only the broker understands.
type Record struct {
	Kind  RecordKind
	Key   string
	Value []byte
}

// Stored is a message under its destination's number.
type Stored struct {
	Destination uint64
	Message     *message.Message
}

// Outcome is how a reference ended. The values are stored.
type Outcome uint8

// The outcomes.
const (
	// Done is a consumer's acknowledgement.
	Done Outcome = iota + 1
	Expired
	Dead
	// Removed is an operator's act: a purge, a move, an unsubscribe, a cancelled delay.
	Removed
	// Published ends a topic message that no durable subscription wanted.
	Published
)

// Ending removes a reference and is kept as history. With no Subscription, it
// ends a message that never had a reference. History returns, of the Ref, only
// Subscription, Destination, Message, Size, Shares and Attempts.
type Ending struct {
	Ref
	Outcome Outcome
	At      int64
	// Subscriber is the subscription's name, which may outlive the subscription.
	Subscriber  string
	By          message.Party
	Transaction uint64
	Reason      string
}

package storetest

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// FullMessage returns a message with every field set, each to a value of its own.
func FullMessage() *message.Message {
	return &message.Message{
		Destination:         message.Destination{Kind: message.Queue, Name: "orders"},
		ReplyTo:             message.Destination{Kind: message.TempQueue, Name: "replies"},
		OriginalDestination: message.Destination{Kind: message.Topic, Name: "VirtualTopic.orders"},
		Label:               message.Label{Text: "ID:text", Producer: message.Producer{Connection: "ID:host", Session: -11, Number: 12}, Sequence: 13},
		CorrelationID:       "nul \x00 and \xff", Type: "注文", Group: "group", GroupSequence: -1, UserID: "claimed", Blank: message.HeaderUserID,
		Persistent: true, Priority: 7, Timestamp: 1_700_000_000_001, Expiration: 1_700_000_000_002,
		Properties: message.Properties(nil).With(message.Field{Name: "region", Value: "north"}),
		Body:       message.Body{Kind: message.ObjectBody, Encoding: message.AMQP, Compressed: true, Data: []byte("body")},
		Native:     []byte{0, 1, 2},
		ID:         1 << 62, CausedBy: 21, EnqueuedAt: 1_700_000_000_003, Transaction: 22, Sender: message.Party{User: "checked", Agent: "client"},
	}
}

// Items returns count messages of a queue, with ids from first and bodies that do not
// compress. A message's position is its id, and its subscription has its destination's number.
func Items(destination, first uint64, count, bodySize int) []store.Item {
	items := make([]store.Item, count)
	for i := range items {
		m := &message.Message{ID: first + uint64(i), Persistent: true, Priority: message.DefaultPriority}
		m.Body = message.Body{Kind: message.BytesBody, Data: make([]byte, bodySize)}
		var seed [32]byte
		binary.BigEndian.PutUint64(seed[:], m.ID)
		_, _ = rand.NewChaCha8(seed).Read(m.Body.Data) // it cannot fail
		items[i] = store.Item{Message: m, Ref: store.Ref{
			Place:       store.Place{Subscription: destination, Priority: m.Priority, Position: m.ID},
			Destination: destination, Message: m.ID, Size: uint32(m.Size()), Shares: 1,
		}}
	}
	return items
}

// With returns copies of items with their references changed.
func With(items []store.Item, change func(*store.Ref)) []store.Item {
	items = slices.Clone(items)
	for i := range items {
		change(&items[i].Ref)
	}
	return items
}

// Spill is the change that makes a reference a spilled one.
func Spill(r *store.Ref) { r.Spilled = true }

// Sending returns the batch that sends items.
func Sending(items ...store.Item) store.Batch {
	b := store.Batch{Added: items}
	for _, item := range items {
		if !item.Spilled {
			b.Messages = append(b.Messages, store.Stored{Destination: item.Destination, Message: item.Message})
		}
	}
	return b
}

// Settling returns the batch that acknowledges items at a time.
func Settling(at int64, items ...store.Item) store.Batch {
	var b store.Batch
	for _, item := range items {
		b.Ended = append(b.Ended, store.Ending{Ref: item.Ref, Outcome: store.Done, At: at})
	}
	return b
}

func delayOf(item store.Item, due int64) store.Delay {
	return store.Delay{DelayKey: store.DelayKey{Due: due, Destination: item.Destination, Message: item.Ref.Message}, Content: item.Message}
}

// releasing returns the batch that ends an item's delay.
func releasing(item store.Item, due int64) store.Batch {
	b := Sending(item)
	b.Undelayed = []store.DelayKey{delayOf(item, due).DelayKey}
	return b
}

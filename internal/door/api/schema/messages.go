package schema

import (
	"encoding/json"
	"time"

	"github.com/weirmq/weir/internal/units"
)

// The kinds of body, and how each is written in JSON.
const (
	// KindText is a string.
	KindText = "text"
	// KindJSON is text that is JSON, written as the value itself.
	KindJSON = "json"
	// KindBytes and KindObject, a serialized Java object, are strings in base64.
	KindBytes  = "bytes"
	KindObject = "object"
	// KindMap is an object, and KindStream an array, of typed values.
	KindMap    = "map"
	KindStream = "stream"
	// KindNone is null.
	KindNone = "none"
)

// Content is what a sender gives and a receiver gets, in the same form.
//
// JSON implies the JMS types boolean, string, int, double, and long where an int
// is too small. PropertyTypes and BodyTypes name the rest, in the shape of the
// values: {"n": "long"} for properties or a map, ["byte", null] for a stream. The
// names are boolean, byte, short, int, long, float, double, char, string and bytes.
type Content struct {
	Kind          string          `json:"kind,omitempty" enum:"text,json,bytes,object,map,stream,none" doc:"If left out of a send: text for a string, none for no body, and otherwise json."`
	Body          json.RawMessage `json:"body,omitempty" doc:"A string for text, the value itself for json, base64 for bytes and object, an object for map, an array for stream."`
	BodyTypes     json.RawMessage `json:"body_types,omitempty" doc:"The JMS types of map or stream entries, in the shape of the body, where JSON does not imply them."`
	Type          string          `json:"type,omitempty" doc:"JMSType."`
	Properties    json.RawMessage `json:"properties,omitempty" doc:"An object."`
	PropertyTypes json.RawMessage `json:"property_types,omitempty" doc:"For each property whose type JSON does not imply: boolean, byte, short, int, long, float, double, char, string or bytes."`
	CorrelationID string          `json:"correlation_id,omitempty"`
	ReplyTo       string          `json:"reply_to,omitempty"`
	Group         string          `json:"group,omitempty" doc:"Messages of one group go to one consumer, in order."`
	GroupSequence int32           `json:"group_sequence,omitempty" doc:"A negative one closes the group."`
}

// Outgoing is a message to send.
type Outgoing struct {
	Content
	Destination string         `json:"destination,omitempty" doc:"Replaces the one in the path, so that a batch can go to several."`
	Persistent  *bool          `json:"persistent,omitempty" doc:"True by default."`
	Priority    *int           `json:"priority,omitempty" minimum:"0" maximum:"9" doc:"4 by default; the higher goes first."`
	Delay       units.Duration `json:"delay,omitzero" doc:"How long before it may be delivered."`
	TTL         units.Duration `json:"ttl,omitzero" doc:"How long it lives once it may be delivered; for ever by default."`
}

// Sent names a message that is safe.
type Sent struct {
	ID string `json:"id"`
}

// Batch is sent whole or not at all.
type Batch struct {
	Messages []Outgoing `json:"messages" minItems:"1" maxItems:"10000"`
}

// SentBatch has the ids of a batch, in its order.
type SentBatch struct {
	IDs []string `json:"ids"`
}

// Request is a message whose reply is awaited, on a temporary queue that replaces ReplyTo.
type Request struct {
	Outgoing
	Wait  *units.Duration `json:"wait,omitempty" doc:"5s by default, and at most 5m."`
	Exact bool            `json:"exact,omitempty" doc:"Give a text body as a string, even if it is JSON."`
}

// Message is one that was received or browsed.
type Message struct {
	ID string `json:"id"`
	Content
	// Raw is set only for text that is not valid UTF-8, which Body cannot hold exactly.
	Raw                 []byte    `json:"raw,omitempty" doc:"The bytes of a text that is not valid UTF-8, or of a body that could not be read."`
	BodyError           string    `json:"body_error,omitempty" doc:"Why the body could not be read."`
	Destination         string    `json:"destination"`
	OriginalDestination string    `json:"original_destination,omitempty" doc:"Where a dead letter or a copy was first sent."`
	MessageID           string    `json:"message_id" doc:"JMSMessageID."`
	CausedBy            string    `json:"caused_by,omitempty"`
	Persistent          bool      `json:"persistent"`
	Priority            int       `json:"priority"`
	Attempts            int       `json:"attempts" doc:"Failed deliveries so far."`
	EnqueuedAt          time.Time `json:"enqueued_at"`
	ExpiresAt           time.Time `json:"expires_at,omitzero"`
	Lease               string    `json:"lease,omitempty" doc:"On a received message: what to settle it by."`
	State               string    `json:"state,omitempty" enum:"ready,in_flight,delayed" doc:"On a browsed message."`
	DueAt               time.Time `json:"due_at,omitzero" doc:"When a delayed message, or a retry, is due."`
	Repeats             int64     `json:"repeats,omitempty" doc:"How many more times a scheduled message is sent; negative for ever."`
}

// Messages answers a receive, or is a page of a browse.
type Messages struct {
	Messages []Message `json:"messages"`
	Next     string    `json:"next,omitempty" doc:"The cursor of the next page; absent on the last."`
}

// Receive asks for messages. It is answered as soon as there is one, with as many
// as are ready, up to Count and about 4 MiB.
type Receive struct {
	Subscription string          `json:"subscription,omitempty" doc:"A topic's durable subscription, which is made if need be. Without one, a topic is heard only while the receiver lasts."`
	Where        string          `json:"where,omitempty" doc:"A rule that the messages must match. The others stay. A subscription that this request makes keeps it as its own rule."`
	Count        int             `json:"count,omitempty" minimum:"0" maximum:"10000" doc:"1 by default."`
	Wait         *units.Duration `json:"wait,omitempty" doc:"5s by default, and at most 5m."`
	Lease        units.Duration  `json:"lease,omitzero" doc:"How long there is to settle, after which the attempt has failed. 30s by default, and at most 12h."`
	Receiver     string          `json:"receiver,omitempty" maxLength:"128" doc:"A unique name of the client's choice, under which its consumer is kept between polls, until it is deleted or idle for a minute."`
	Exact        bool            `json:"exact,omitempty" doc:"Give text bodies as strings, even those that are JSON."`
}

// The values of Settle.Outcome.
const (
	// Accept consumes the messages.
	Accept = "accept"
	// Retry gives them back as failed, and Release as untried.
	Retry   = "retry"
	Release = "release"
	// Reject dead-letters them.
	Reject = "reject"
	// Extend renews their leases.
	Extend = "extend"
)

// Settle says what became of received messages.
type Settle struct {
	Leases  []string       `json:"leases" minItems:"1" maxItems:"10000"`
	Outcome string         `json:"outcome,omitempty" enum:"accept,retry,release,reject,extend" doc:"accept by default."`
	Reason  string         `json:"reason,omitempty" doc:"For reject: kept with the dead letter."`
	Lease   units.Duration `json:"lease,omitzero" doc:"For extend: the new lease, from now. 30s by default."`
}

// Settled answers a Settle once it is durable.
type Settled struct {
	Settled int      `json:"settled"`
	Lost    []string `json:"lost,omitempty" doc:"Leases that had expired or been settled. An expired one's message is delivered again."`
}

// Target is a queue, or a subscription of a topic.
type Target struct {
	Destination  string `json:"destination" minLength:"1"`
	Subscription string `json:"subscription,omitempty"`
}

// Listen waits until one of the targets has a message ready, and consumes nothing.
type Listen struct {
	Targets []Target        `json:"targets" minItems:"1" maxItems:"1000"`
	Wait    *units.Duration `json:"wait,omitempty" doc:"5s by default, and at most 5m."`
}

// Heard answers a Listen.
type Heard struct {
	Ready *Target `json:"ready,omitempty" doc:"The first that has a message, by its full name; absent if none had in time."`
	Index int     `json:"index" doc:"Its place among the targets, or -1."`
}

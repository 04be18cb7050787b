package message

// Event is what an advisory announces.
type Event int8

// The events.
const (
	DestinationAdded Event = iota + 1
	DestinationRemoved
	ConsumerAdded
	ConsumerRemoved
	ProducerAdded
	ProducerRemoved
	ConnectionAdded
	ConnectionRemoved
)

// Advisory is the content of a message on one of the ActiveMQ.Advisory topics.
type Advisory struct {
	Event       Event
	Destination Destination
	// Connection, Session and Number identify the connection, consumer or producer.
	Connection      string
	Session, Number int64
	ClientID        string
	User            string
	Address         string
	Selector        string
	Subscription    string
}

// Body encodes the advisory.
func (a *Advisory) Body() Body {
	data, _ := AppendStream(nil, []any{ // cannot fail: every type is supported
		int8(a.Event), int8(a.Destination.Kind), a.Destination.Name, a.Connection, a.Session, a.Number,
		a.ClientID, a.User, a.Address, a.Selector, a.Subscription,
	})
	return Body{Kind: AdvisoryBody, Data: data}
}

// Advisory decodes a body that Advisory.Body made.
func (b Body) Advisory() (a Advisory, ok bool) {
	if b.Kind != AdvisoryBody {
		return a, false
	}
	r := valueReader{rest: b.Data}
	a.Event, a.Destination.Kind = Event(next[int8](&r)), Kind(next[int8](&r))
	a.Destination.Name, a.Connection = next[string](&r), next[string](&r)
	a.Session, a.Number = next[int64](&r), next[int64](&r)
	for _, text := range []*string{&a.ClientID, &a.User, &a.Address, &a.Selector, &a.Subscription} {
		*text = next[string](&r)
	}
	return a, r.err == nil
}

func next[T any](r *valueReader) T {
	value, ok := r.value(0).(T)
	if !ok {
		r.fail("a value is not a %T", value)
	}
	return value
}

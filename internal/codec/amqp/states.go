package amqp

// DeliveryState is *Received, *Accepted, *Rejected, *Released, *Modified, *Declared or *TransactionalState.
type DeliveryState interface {
	Composite
	deliveryState()
}

// Received says how much of a message has arrived.
type Received struct {
	SectionNumber uint32
	SectionOffset uint64
}

func (r *Received) layout(f *fields) {
	number(f.required(), "section-number", &r.SectionNumber)
	number(f.required(), "section-offset", &r.SectionOffset)
}

func (*Received) code() uint64   { return codeReceived }
func (*Received) deliveryState() {}

// Accepted says that a message was processed.
type Accepted struct{}

func (*Accepted) layout(*fields) {}
func (*Accepted) code() uint64   { return codeAccepted }
func (*Accepted) deliveryState() {}

// Rejected says that a message is invalid.
type Rejected struct {
	Error *Error
}

func (r *Rejected) layout(f *fields) {
	nested(f, "error", &r.Error)
}

func (*Rejected) code() uint64   { return codeRejected }
func (*Rejected) deliveryState() {}

// Released gives a message back untried.
type Released struct{}

func (*Released) layout(*fields) {}
func (*Released) code() uint64   { return codeReleased }
func (*Released) deliveryState() {}

// Modified gives a message back, perhaps counting a failed attempt.
type Modified struct {
	DeliveryFailed     bool
	UndeliverableHere  bool
	MessageAnnotations Map
}

func (m *Modified) layout(f *fields) {
	f.flag("delivery-failed", &m.DeliveryFailed)
	f.flag("undeliverable-here", &m.UndeliverableHere)
	f.entries("message-annotations", &m.MessageAnnotations)
}

func (*Modified) code() uint64   { return codeModified }
func (*Modified) deliveryState() {}

package amqp

// The values of a Role field.
const (
	RoleSender   = false
	RoleReceiver = true
)

// The values of SndSettleMode. Left out, it is SendMixed.
const (
	SendUnsettled uint8 = iota
	SendSettled
	SendMixed
)

// The values of RcvSettleMode. Left out, it is ReceiveFirst.
const (
	ReceiveFirst uint8 = iota
	ReceiveSecond
)

// Open starts a connection.
type Open struct {
	ContainerID string
	Hostname    string
	// MaxFrameSize and ChannelMax are unlimited when left out.
	MaxFrameSize Optional[uint32]
	ChannelMax   Optional[uint16]
	// IdleTimeOut is in milliseconds, and 0 for none.
	IdleTimeOut         uint32
	OutgoingLocales     []Symbol
	IncomingLocales     []Symbol
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Map
}

func (o *Open) layout(f *fields) {
	f.required().text("container-id", &o.ContainerID)
	f.text("hostname", &o.Hostname)
	optional(f, "max-frame-size", &o.MaxFrameSize)
	optional(f, "channel-max", &o.ChannelMax)
	number(f, "idle-time-out", &o.IdleTimeOut)
	f.symbols("outgoing-locales", &o.OutgoingLocales)
	f.symbols("incoming-locales", &o.IncomingLocales)
	f.symbols("offered-capabilities", &o.OfferedCapabilities)
	f.symbols("desired-capabilities", &o.DesiredCapabilities)
	f.entries("properties", &o.Properties)
}

func (*Open) code() uint64 { return codeOpen }

// Begin starts a session.
type Begin struct {
	RemoteChannel  Optional[uint16]
	NextOutgoingID uint32
	IncomingWindow uint32
	OutgoingWindow uint32
	// HandleMax is unlimited when left out.
	HandleMax           Optional[uint32]
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Map
}

func (b *Begin) layout(f *fields) {
	optional(f, "remote-channel", &b.RemoteChannel)
	number(f.required(), "next-outgoing-id", &b.NextOutgoingID)
	number(f.required(), "incoming-window", &b.IncomingWindow)
	number(f.required(), "outgoing-window", &b.OutgoingWindow)
	optional(f, "handle-max", &b.HandleMax)
	f.symbols("offered-capabilities", &b.OfferedCapabilities)
	f.symbols("desired-capabilities", &b.DesiredCapabilities)
	f.entries("properties", &b.Properties)
}

func (*Begin) code() uint64 { return codeBegin }

// Attach starts a link.
type Attach struct {
	Name          string
	Handle        uint32
	Role          bool
	SndSettleMode Optional[uint8]
	RcvSettleMode Optional[uint8]
	Source        *Source
	// At most one of Target and Coordinator is set.
	Target              *Target
	Coordinator         *Coordinator
	Unsettled           Map
	IncompleteUnsettled bool
	// InitialDeliveryCount must be set by a sender.
	InitialDeliveryCount Optional[uint32]
	// MaxMessageSize is 0 for no limit.
	MaxMessageSize      uint64
	OfferedCapabilities []Symbol
	DesiredCapabilities []Symbol
	Properties          Map
}

func (a *Attach) layout(f *fields) {
	f.required().text("name", &a.Name)
	number(f.required(), "handle", &a.Handle)
	f.required().flag("role", &a.Role)
	optional(f, "snd-settle-mode", &a.SndSettleMode)
	optional(f, "rcv-settle-mode", &a.RcvSettleMode)
	nested(f, "source", &a.Source)
	a.targetField(f)
	f.entries("unsettled", &a.Unsettled)
	f.flag("incomplete-unsettled", &a.IncompleteUnsettled)
	optional(f, "initial-delivery-count", &a.InitialDeliveryCount)
	number(f, "max-message-size", &a.MaxMessageSize)
	f.symbols("offered-capabilities", &a.OfferedCapabilities)
	f.symbols("desired-capabilities", &a.DesiredCapabilities)
	f.entries("properties", &a.Properties)
}

func (*Attach) code() uint64 { return codeAttach }

// targetField is the one field on the wire that Target and Coordinator share.
func (a *Attach) targetField(f *fields) {
	var target Composite
	if a.Target != nil {
		target = a.Target
	} else if a.Coordinator != nil {
		target = a.Coordinator
	}
	if nested(f, "target", &target); f.writing {
		return
	}
	switch target := target.(type) {
	case nil:
	case *Target:
		a.Target = target
	case *Coordinator:
		a.Coordinator = target
	default:
		f.d.fail("%s does not belong here", Name(target))
	}
}

// Flow updates a session's windows and, with a Handle, a link's credit.
type Flow struct {
	NextIncomingID Optional[uint32]
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32
	Handle         Optional[uint32]
	DeliveryCount  Optional[uint32]
	LinkCredit     Optional[uint32]
	Available      Optional[uint32]
	Drain          bool
	Echo           bool
	Properties     Map
}

func (l *Flow) layout(f *fields) {
	optional(f, "next-incoming-id", &l.NextIncomingID)
	number(f.required(), "incoming-window", &l.IncomingWindow)
	number(f.required(), "next-outgoing-id", &l.NextOutgoingID)
	number(f.required(), "outgoing-window", &l.OutgoingWindow)
	optional(f, "handle", &l.Handle)
	optional(f, "delivery-count", &l.DeliveryCount)
	optional(f, "link-credit", &l.LinkCredit)
	optional(f, "available", &l.Available)
	f.flag("drain", &l.Drain)
	f.flag("echo", &l.Echo)
	f.entries("properties", &l.Properties)
}

func (*Flow) code() uint64 { return codeFlow }

// Transfer carries a message, or part of one. The first of a delivery must
// set DeliveryID, DeliveryTag and MessageFormat.
type Transfer struct {
	Handle        uint32
	DeliveryID    Optional[uint32]
	DeliveryTag   []byte
	MessageFormat Optional[uint32]
	Settled       bool
	More          bool
	RcvSettleMode Optional[uint8]
	State         DeliveryState
	Resume        bool
	Aborted       bool
	Batchable     bool
}

func (t *Transfer) layout(f *fields) {
	number(f.required(), "handle", &t.Handle)
	optional(f, "delivery-id", &t.DeliveryID)
	f.view("delivery-tag", &t.DeliveryTag)
	optional(f, "message-format", &t.MessageFormat)
	f.flag("settled", &t.Settled)
	f.flag("more", &t.More)
	optional(f, "rcv-settle-mode", &t.RcvSettleMode)
	nested(f, "state", &t.State)
	f.flag("resume", &t.Resume)
	f.flag("aborted", &t.Aborted)
	f.flag("batchable", &t.Batchable)
}

func (*Transfer) code() uint64 { return codeTransfer }

// Disposition gives the state of the deliveries from First to Last.Or(First).
type Disposition struct {
	Role      bool
	First     uint32
	Last      Optional[uint32]
	Settled   bool
	State     DeliveryState
	Batchable bool
}

func (d *Disposition) layout(f *fields) {
	f.required().flag("role", &d.Role)
	number(f.required(), "first", &d.First)
	optional(f, "last", &d.Last)
	f.flag("settled", &d.Settled)
	nested(f, "state", &d.State)
	f.flag("batchable", &d.Batchable)
}

func (*Disposition) code() uint64 { return codeDisposition }

// Detach ends a link.
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (d *Detach) layout(f *fields) {
	number(f.required(), "handle", &d.Handle)
	f.flag("closed", &d.Closed)
	nested(f, "error", &d.Error)
}

func (*Detach) code() uint64 { return codeDetach }

// End ends a session.
type End struct {
	Error *Error
}

func (e *End) layout(f *fields) {
	nested(f, "error", &e.Error)
}

func (*End) code() uint64 { return codeEnd }

// Close ends a connection.
type Close struct {
	Error *Error
}

func (c *Close) layout(f *fields) {
	nested(f, "error", &c.Error)
}

func (*Close) code() uint64 { return codeClose }

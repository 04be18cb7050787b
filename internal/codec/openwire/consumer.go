package openwire

import "github.com/weirmq/weir/internal/message"

// ConsumerInfo opens a consumer or a browser.
type ConsumerInfo struct {
	Header
	Consumer      ConsumerID
	Browser       bool
	Destination   message.Destination
	Prefetch      int32
	MaxPending    int32
	DispatchAsync bool
	Selector      string
	// ClientID is carried from version 10.
	ClientID string
	// Subscription is the name of a durable subscription.
	Subscription string

	NoLocal, Exclusive, Retroactive    bool
	Priority                           int8
	Network, OptimizedAck, NoRangeAcks bool
}

func (i *ConsumerInfo) fields(c *coder) {
	c.consumerID(&i.Consumer)
	c.bool(&i.Browser)
	c.destination(&i.Destination)
	c.int32(&i.Prefetch)
	c.int32(&i.MaxPending)
	c.bool(&i.DispatchAsync)
	c.string(&i.Selector)
	if c.version >= 10 {
		c.string(&i.ClientID)
	}
	c.string(&i.Subscription)
	c.bool(&i.NoLocal)
	c.bool(&i.Exclusive)
	c.bool(&i.Retroactive)
	c.int8(&i.Priority)
	c.brokerPath()
	if c.flag(false) {
		c.fail("it has the filter of a network bridge, and networks of brokers are not supported")
	}
	c.bool(&i.Network)
	c.bool(&i.OptimizedAck)
	c.bool(&i.NoRangeAcks)
	c.ignoredArray(ignoreConsumerID) // the path through a network
}

func ignoreConsumerID(c *coder) { c.consumerID(new(ConsumerID)) }

// ConsumerControl changes a consumer's prefetch, or tells a client to close it.
type ConsumerControl struct {
	Header
	Destination        message.Destination
	Close              bool
	Consumer           ConsumerID
	Prefetch           int32
	Flush, Start, Stop bool
}

func (cc *ConsumerControl) fields(c *coder) {
	c.destination(&cc.Destination)
	c.bool(&cc.Close)
	c.consumerID(&cc.Consumer)
	c.int32(&cc.Prefetch)
	c.bool(&cc.Flush)
	c.bool(&cc.Start)
	c.bool(&cc.Stop)
}

// RemoveSubscriptionInfo deletes a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection   ConnectionID
	Subscription string
	ClientID     string
}

func (i *RemoveSubscriptionInfo) fields(c *coder) {
	c.connectionID(&i.Connection)
	c.string(&i.Subscription)
	c.string(&i.ClientID)
}

// MessagePull asks for one message for a consumer whose prefetch is 0.
type MessagePull struct {
	Header
	Consumer    ConsumerID
	Destination message.Destination
	// Timeout is in milliseconds; 0 waits for ever and -1 not at all.
	Timeout       int64
	CorrelationID string
	MessageID     MessageID
}

func (p *MessagePull) fields(c *coder) {
	c.consumerID(&p.Consumer)
	c.destination(&p.Destination)
	c.int64(&p.Timeout)
	c.string(&p.CorrelationID)
	c.messageID(&p.MessageID)
}

// MessageDispatch delivers a message to a consumer.
type MessageDispatch struct {
	Header
	Consumer    ConsumerID
	Destination message.Destination
	// Message has a nil Envelope at the end of a browse, or when a pull found nothing.
	Message Message
	// RedeliveryCounter is the one that clients use, not the message's.
	RedeliveryCounter int32
}

func (d *MessageDispatch) fields(c *coder) {
	c.consumerID(&d.Consumer)
	c.destination(&d.Destination)
	code := typeNull
	if d.Message.Envelope != nil {
		code = d.Message.code()
	}
	if code = c.object(code, typeMessage, typeBlobMessage, "a message"); code != typeNull {
		c.nested(code, &d.Message)
	}
	c.int32(&d.RedeliveryCounter)
}

// AckType is what a MessageAck says of its messages.
type AckType int8

// The types of ack.
const (
	AckDelivered AckType = iota
	AckPoison
	AckStandard
	AckRedelivered
	AckIndividual
	AckUnmatched
	AckExpired
)

// MessageAck settles the messages from First to Last, in the order dispatched.
type MessageAck struct {
	Header
	Destination message.Destination
	Transaction TransactionID
	Consumer    ConsumerID
	Type        AckType
	// First is zero for "from the oldest outstanding".
	First, Last MessageID
	Count       int32
	PoisonCause Exception
}

func (a *MessageAck) fields(c *coder) {
	c.destination(&a.Destination)
	c.transactionID(&a.Transaction)
	c.consumerID(&a.Consumer)
	c.int8((*int8)(&a.Type))
	c.messageID(&a.First)
	c.messageID(&a.Last)
	c.int32(&a.Count)
	c.exception(&a.PoisonCause)
}

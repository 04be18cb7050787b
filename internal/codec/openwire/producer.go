package openwire

import "github.com/weirmq/weir/internal/message"

// ProducerInfo opens a producer.
type ProducerInfo struct {
	Header
	Producer message.Producer
	// Destination is zero for a producer that names one with each message.
	Destination   message.Destination
	DispatchAsync bool
	// WindowSize, when positive, is how many bytes may await a ProducerAck.
	WindowSize int32
}

func (i *ProducerInfo) fields(c *coder) {
	c.producerID(&i.Producer)
	c.destination(&i.Destination)
	c.brokerPath()
	c.bool(&i.DispatchAsync)
	c.int32(&i.WindowSize)
}

// ProducerAck gives Size bytes of its window back to a producer.
type ProducerAck struct {
	Header
	Producer message.Producer
	Size     int32
}

func (a *ProducerAck) fields(c *coder) {
	c.producerID(&a.Producer)
	c.int32(&a.Size)
}

// DestinationOp is what a DestinationInfo does.
type DestinationOp int8

// The operations on a destination.
const (
	DestinationAdd DestinationOp = iota
	DestinationRemove
)

// DestinationInfo adds or removes a destination or, in an advisory, tells of that.
type DestinationInfo struct {
	Header
	Connection  ConnectionID
	Destination message.Destination
	Op          DestinationOp
	Timeout     int64
}

func (i *DestinationInfo) fields(c *coder) {
	c.connectionID(&i.Connection)
	c.destination(&i.Destination)
	c.int8((*int8)(&i.Op))
	c.int64(&i.Timeout)
	c.brokerPath()
}

package openwire

import (
	"net/url"
	"strings"

	"github.com/weirmq/weir/internal/message"
)

// ConnectionID is a client's name for its connection. It outlives a failover.
type ConnectionID string

// SessionID identifies a session.
type SessionID struct {
	Connection string
	Value      int64
}

// ConsumerID identifies a consumer.
type ConsumerID struct {
	Connection     string
	Session, Value int64
}

// MessageID identifies a message. Versions below 10 do not carry the label's text.
type MessageID struct {
	message.Label
	BrokerSequence int64
}

// TransactionKind tells which fields of a TransactionID are in use.
type TransactionKind uint8

// The kinds of transaction.
const (
	NoTransaction TransactionKind = iota
	LocalTransaction
	XATransaction
)

// TransactionID identifies a transaction.
type TransactionID struct {
	Kind TransactionKind
	// Connection and Value identify a local transaction.
	Connection string
	Value      int64
	// Format, Global and Branch are an XA transaction's Xid. The last two are binary.
	Format         int32
	Global, Branch string
}

func (c *coder) connectionName(v *string) { c.text(v, false, &c.names.connection) }

func (c *coder) connectionID(v *ConnectionID) {
	if c.nullable(*v != "", typeConnectionID) {
		c.connectionName((*string)(v))
	}
}

func (c *coder) sessionID(v *SessionID) {
	if c.nullable(*v != SessionID{}, typeSessionID) {
		c.connectionName(&v.Connection)
		c.int64(&v.Value)
	}
}

func (c *coder) consumerID(v *ConsumerID) {
	if c.nullable(*v != ConsumerID{}, typeConsumerID) {
		c.connectionName(&v.Connection)
		c.int64(&v.Session)
		c.int64(&v.Value)
	}
}

func (c *coder) producerID(v *message.Producer) {
	if c.nullable(*v != message.Producer{}, typeProducerID) {
		c.connectionName(&v.Connection)
		c.int64(&v.Number)
		c.int64(&v.Session)
	}
}

func (c *coder) brokerID(v *string) {
	if c.nullable(*v != "", typeBrokerID) {
		c.string(v)
	}
}

// brokerPath is the list of brokers that a command passed through, which only
// a network of brokers uses.
func (c *coder) brokerPath() { c.ignoredArray(func(c *coder) { c.brokerID(new(string)) }) }

func (c *coder) messageID(v *MessageID) {
	if c.nullable(*v != MessageID{}, typeMessageID) {
		if c.version >= 10 {
			c.string(&v.Text)
		}
		c.producerID(&v.Producer)
		c.int64(&v.Sequence)
		c.int64(&v.BrokerSequence)
	}
}

func (c *coder) transactionID(v *TransactionID) {
	code := typeNull
	if v.Kind != NoTransaction {
		code = typeLocalTransactionID + typeCode(v.Kind-LocalTransaction)
	}
	code = c.object(code, typeLocalTransactionID, typeXATransactionID, "a transaction id")
	if code == typeNull {
		return
	}
	if c.reading {
		v.Kind = LocalTransaction + TransactionKind(code-typeLocalTransactionID)
	}
	if code == typeLocalTransactionID {
		c.int64(&v.Value)
		c.connectionID((*ConnectionID)(&v.Connection))
	} else {
		c.int32(&v.Format)
		c.binary(&v.Global)
		c.binary(&v.Branch)
	}
}

// removableID moves the id of a connection, session, consumer or producer.
func (c *coder) removableID(v *any) {
	if c.reading {
		start := c.pos
		code := c.object(typeNull, typeConnectionID, typeProducerID, "the id of something to remove")
		if code == typeNull {
			return
		}
		c.pos = start
		*v = [...]any{ConnectionID(""), SessionID{}, ConsumerID{}, message.Producer{}}[code-typeConnectionID]
	}
	switch id := (*v).(type) {
	case nil:
		c.flag(false)
	case ConnectionID:
		boxed(c, v, id, c.connectionID)
	case SessionID:
		boxed(c, v, id, c.sessionID)
	case ConsumerID:
		boxed(c, v, id, c.consumerID)
	case message.Producer:
		boxed(c, v, id, c.producerID)
	default:
		c.fail("a %T is not the id of a connection, session, consumer or producer", id)
	}
}

func boxed[T any](c *coder, box *any, id T, move func(*T)) {
	if move(&id); c.reading {
		*box = id
	}
}

func (c *coder) destination(v *message.Destination) {
	code := typeNull
	if !v.IsZero() {
		code = typeQueue + typeCode(v.Kind-message.Queue)
	}
	if code = c.object(code, typeQueue, typeTempTopic, "a destination"); code == typeNull {
		return
	}
	c.text(&v.Name, false, &c.names.destination)
	if c.reading {
		v.Kind = message.Queue + message.Kind(code-typeQueue)
	} else if !isReadableName(v.Name) {
		c.fail("clients cannot parse the destination name %.80q", v.Name)
	}
}

// isReadableName reports whether a Java client can parse a destination name,
// which it does while reading the frame. It drops its connection over a blank
// name or part of a composite, and over options with a bad escape.
func isReadableName(name string) bool {
	if mark := strings.IndexByte(name, '?'); mark >= 0 {
		if _, err := url.QueryUnescape(name[mark:]); err != nil {
			return false
		}
		name = name[:mark]
	}
	if strings.IndexByte(name, ',') >= 0 {
		for part := range strings.SplitSeq(name, ",") {
			if part = trimJava(part); part != "" && message.ParseDestination(part, message.Queue).Name == "" {
				return false
			}
		}
	}
	return name != "" && (name[0] > ' ' || trimJava(name) != "")
}

// trimJava is Java's String.trim, which removes control characters as well as spaces.
func trimJava(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
}

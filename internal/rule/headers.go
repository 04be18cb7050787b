package rule

import (
	"strconv"

	"github.com/weirmq/weir/internal/message"
)

// header reads a name that means a field of the envelope and not a property.
type header func(m *message.Message, attempts int) value

var headers = map[string]header{
	"JMSCorrelationID": func(m *message.Message, _ int) value {
		return optionalText(m.CorrelationID, m.Blank&message.HeaderCorrelationID)
	},
	"JMSDeliveryMode": deliveryMode,
	"JMSDestination":  firstDestination,
	"JMSExpiration":   func(m *message.Message, _ int) value { return longValue(m.Expiration) },
	"JMSMessageID":    func(m *message.Message, _ int) value { return optionalText(m.Label.String(), 0) },
	"JMSPriority":     func(m *message.Message, _ int) value { return intValue(int32(m.Priority)) },
	"JMSRedelivered":  func(_ *message.Message, attempts int) value { return boolValue(attempts > 0) },
	"JMSReplyTo":      func(m *message.Message, _ int) value { return optionalDestination(m.ReplyTo) },
	"JMSTimestamp":    func(m *message.Message, _ int) value { return longValue(m.Timestamp) },
	"JMSType":         func(m *message.Message, _ int) value { return optionalText(m.Type, m.Blank&message.HeaderType) },

	"JMSXDeliveryCount": func(_ *message.Message, attempts int) value { return intValue(int32(attempts + 1)) },
	"JMSXGroupID":       func(m *message.Message, _ int) value { return optionalText(m.Group, m.Blank&message.HeaderGroup) },
	"JMSXGroupSeq":      func(m *message.Message, _ int) value { return intValue(m.GroupSequence) },
	"JMSXProducerTXID":  producerTransaction,
	"JMSXUserID":        userID,

	"JMSActiveMQBrokerInTime": func(m *message.Message, _ int) value { return longValue(m.EnqueuedAt) },
	// These hold what ActiveMQ's do for a message that is not yet dispatched or forwarded.
	"JMSActiveMQBrokerOutTime":  fixed(longValue(0)),
	"JMSActiveMQBrokerPath":     fixed(stringValue("null")),
	"JMSXGroupFirstForConsumer": fixed(boolValue(false)),
}

func fixed(v value) header { return func(*message.Message, int) value { return v } }

func optionalText(text string, sentBlank message.Headers) value {
	if text == "" && sentBlank == 0 {
		return value{}
	}
	return stringValue(text)
}

func optionalDestination(d message.Destination) value {
	if d.IsZero() {
		return value{}
	}
	return stringValue(d.String())
}

func deliveryMode(m *message.Message, _ int) value {
	if m.Persistent {
		return stringValue("PERSISTENT")
	}
	return stringValue("NON_PERSISTENT")
}

func firstDestination(m *message.Message, _ int) value {
	if m.OriginalDestination.IsZero() {
		return optionalDestination(m.Destination)
	}
	return optionalDestination(m.OriginalDestination)
}

func producerTransaction(m *message.Message, _ int) value {
	if m.Transaction == 0 {
		return value{}
	}
	return stringValue("TX:" + strconv.FormatUint(m.Transaction, 10))
}

func userID(m *message.Message, _ int) value {
	if v := optionalText(m.UserID, m.Blank&message.HeaderUserID); v.kind != nullKind {
		return v
	}
	typed, _ := m.Properties.Get("JMSXUserID")
	return valueOf(typed)
}

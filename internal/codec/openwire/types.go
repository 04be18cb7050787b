package openwire

import "strconv"

// Command is a pointer to one of this package's command structs.
type Command interface {
	// Head returns the command's header.
	Head() *Header
	code() typeCode
	// fields moves what follows the header.
	fields(c *coder)
}

// Header starts every command. WireFormatInfo's is not sent.
type Header struct {
	// ID is the sender's number for the command, which a response quotes.
	ID               int32
	ResponseRequired bool
}

// Head returns h.
func (h *Header) Head() *Header { return h }

// typeCode is the byte that names the type of a command or of a nested object.
type typeCode uint8

const (
	typeNull                   typeCode = 0
	typeWireFormatInfo         typeCode = 1
	typeBrokerInfo             typeCode = 2
	typeConnectionInfo         typeCode = 3
	typeSessionInfo            typeCode = 4
	typeConsumerInfo           typeCode = 5
	typeProducerInfo           typeCode = 6
	typeTransactionInfo        typeCode = 7
	typeDestinationInfo        typeCode = 8
	typeRemoveSubscriptionInfo typeCode = 9
	typeKeepAliveInfo          typeCode = 10
	typeShutdownInfo           typeCode = 11
	typeRemoveInfo             typeCode = 12
	typeControlCommand         typeCode = 14
	typeFlushCommand           typeCode = 15
	typeConnectionError        typeCode = 16
	typeConsumerControl        typeCode = 17
	typeConnectionControl      typeCode = 18
	typeProducerAck            typeCode = 19
	typeMessagePull            typeCode = 20
	typeMessageDispatch        typeCode = 21
	typeMessageAck             typeCode = 22
	typeMessage                typeCode = 23
	typeBytesMessage           typeCode = 24
	typeMapMessage             typeCode = 25
	typeObjectMessage          typeCode = 26
	typeStreamMessage          typeCode = 27
	typeTextMessage            typeCode = 28
	typeBlobMessage            typeCode = 29
	typeResponse               typeCode = 30
	typeExceptionResponse      typeCode = 31
	typeDataArrayResponse      typeCode = 33
	typeIntegerResponse        typeCode = 34
	typeQueue                  typeCode = 100
	typeTopic                  typeCode = 101
	typeTempQueue              typeCode = 102
	typeTempTopic              typeCode = 103
	typeMessageID              typeCode = 110
	typeLocalTransactionID     typeCode = 111
	typeXATransactionID        typeCode = 112
	typeConnectionID           typeCode = 120
	typeSessionID              typeCode = 121
	typeConsumerID             typeCode = 122
	typeProducerID             typeCode = 123
	typeBrokerID               typeCode = 124
)

var types = [256]struct {
	name string
	// create is nil for a type that is not a command.
	create func() Command
}{
	typeWireFormatInfo:         {"WireFormatInfo", func() Command { return new(WireFormatInfo) }},
	typeBrokerInfo:             {"BrokerInfo", func() Command { return new(BrokerInfo) }},
	typeConnectionInfo:         {"ConnectionInfo", func() Command { return new(ConnectionInfo) }},
	typeSessionInfo:            {"SessionInfo", func() Command { return new(SessionInfo) }},
	typeConsumerInfo:           {"ConsumerInfo", func() Command { return new(ConsumerInfo) }},
	typeProducerInfo:           {"ProducerInfo", func() Command { return new(ProducerInfo) }},
	typeTransactionInfo:        {"TransactionInfo", func() Command { return new(TransactionInfo) }},
	typeDestinationInfo:        {"DestinationInfo", func() Command { return new(DestinationInfo) }},
	typeRemoveSubscriptionInfo: {"RemoveSubscriptionInfo", func() Command { return new(RemoveSubscriptionInfo) }},
	typeKeepAliveInfo:          {"KeepAliveInfo", func() Command { return new(KeepAliveInfo) }},
	typeShutdownInfo:           {"ShutdownInfo", func() Command { return new(ShutdownInfo) }},
	typeRemoveInfo:             {"RemoveInfo", func() Command { return new(RemoveInfo) }},
	typeControlCommand:         {"ControlCommand", func() Command { return new(ControlCommand) }},
	typeFlushCommand:           {"FlushCommand", func() Command { return new(FlushCommand) }},
	typeConnectionError:        {"ConnectionError", func() Command { return new(ConnectionError) }},
	typeConsumerControl:        {"ConsumerControl", func() Command { return new(ConsumerControl) }},
	typeConnectionControl:      {"ConnectionControl", func() Command { return new(ConnectionControl) }},
	typeProducerAck:            {"ProducerAck", func() Command { return new(ProducerAck) }},
	typeMessagePull:            {"MessagePull", func() Command { return new(MessagePull) }},
	typeMessageDispatch:        {"MessageDispatch", func() Command { return new(MessageDispatch) }},
	typeMessageAck:             {"MessageAck", func() Command { return new(MessageAck) }},
	typeMessage:                {"Message", func() Command { return new(Message) }},
	typeBytesMessage:           {"BytesMessage", func() Command { return new(Message) }},
	typeMapMessage:             {"MapMessage", func() Command { return new(Message) }},
	typeObjectMessage:          {"ObjectMessage", func() Command { return new(Message) }},
	typeStreamMessage:          {"StreamMessage", func() Command { return new(Message) }},
	typeTextMessage:            {"TextMessage", func() Command { return new(Message) }},
	typeBlobMessage:            {"BlobMessage", func() Command { return new(Message) }},
	typeResponse:               {"Response", func() Command { return new(Response) }},
	typeExceptionResponse:      {"ExceptionResponse", func() Command { return new(ExceptionResponse) }},
	typeDataArrayResponse:      {"DataArrayResponse", func() Command { return new(DataArrayResponse) }},
	typeIntegerResponse:        {"IntegerResponse", func() Command { return new(IntegerResponse) }},
	typeQueue:                  {name: "Queue"},
	typeTopic:                  {name: "Topic"},
	typeTempQueue:              {name: "TempQueue"},
	typeTempTopic:              {name: "TempTopic"},
	typeMessageID:              {name: "MessageID"},
	typeLocalTransactionID:     {name: "LocalTransactionID"},
	typeXATransactionID:        {name: "XATransactionID"},
	typeConnectionID:           {name: "ConnectionID"},
	typeSessionID:              {name: "SessionID"},
	typeConsumerID:             {name: "ConsumerID"},
	typeProducerID:             {name: "ProducerID"},
	typeBrokerID:               {name: "BrokerID"},
}

func (t typeCode) String() string {
	if name := types[t].name; name != "" {
		return name
	}
	return "type " + strconv.Itoa(int(t))
}

func (t typeCode) isMessage() bool { return t >= typeMessage && t <= typeBlobMessage }

func (t typeCode) newCommand() Command {
	if create := types[t].create; create != nil {
		return create()
	}
	return nil
}

func (*WireFormatInfo) code() typeCode         { return typeWireFormatInfo }
func (*BrokerInfo) code() typeCode             { return typeBrokerInfo }
func (*ConnectionInfo) code() typeCode         { return typeConnectionInfo }
func (*SessionInfo) code() typeCode            { return typeSessionInfo }
func (*ConsumerInfo) code() typeCode           { return typeConsumerInfo }
func (*ProducerInfo) code() typeCode           { return typeProducerInfo }
func (*TransactionInfo) code() typeCode        { return typeTransactionInfo }
func (*DestinationInfo) code() typeCode        { return typeDestinationInfo }
func (*RemoveSubscriptionInfo) code() typeCode { return typeRemoveSubscriptionInfo }
func (*KeepAliveInfo) code() typeCode          { return typeKeepAliveInfo }
func (*ShutdownInfo) code() typeCode           { return typeShutdownInfo }
func (*RemoveInfo) code() typeCode             { return typeRemoveInfo }
func (*ControlCommand) code() typeCode         { return typeControlCommand }
func (*FlushCommand) code() typeCode           { return typeFlushCommand }
func (*ConnectionError) code() typeCode        { return typeConnectionError }
func (*ConsumerControl) code() typeCode        { return typeConsumerControl }
func (*ConnectionControl) code() typeCode      { return typeConnectionControl }
func (*ProducerAck) code() typeCode            { return typeProducerAck }
func (*MessagePull) code() typeCode            { return typeMessagePull }
func (*MessageDispatch) code() typeCode        { return typeMessageDispatch }
func (*MessageAck) code() typeCode             { return typeMessageAck }
func (*Response) code() typeCode               { return typeResponse }
func (*ExceptionResponse) code() typeCode      { return typeExceptionResponse }
func (*DataArrayResponse) code() typeCode      { return typeDataArrayResponse }
func (*IntegerResponse) code() typeCode        { return typeIntegerResponse }

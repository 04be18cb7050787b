// Package amqp turns AMQP 1.0 bytes into values and back, for a server or a
// client. It holds no connection state.
//
// # Frames
//
// A connection starts with [ReadProtocol] and [AppendProtocol], once for SASL
// and once for AMQP. A [Reader] then yields frames, whose Body is one of *[Open],
// *[Begin], *[Attach], *[Flow], *[Transfer], *[Disposition], *[Detach], *[End],
// *[Close] or a SASL frame. [AppendFrame] writes them, and [AppendTransfer] cuts
// a message to the peer's frame size. Neither allocates if the caller reuses
// its structs. A field whose absence differs from its zero is an [Optional].
//
// Malformed input gives an *[Error], ready to be put in a close, a detach or a
// rejection. Any other error comes from the underlying reader.
//
// # Messages
//
// Join a delivery's payloads in a new slice and give it to [DecodeSend]
// with the link's destination. On a coordinator link use [DecodeControl].
// To deliver, convert the body with body.ToAMQP and call [AppendMessage].
// An address is what [ParseAddress] reads and message.Destination.String writes.
//
// # Values
//
// An AMQP value is nil, bool, uint8 to uint64, int8 to int64, float32, float64,
// [Decimal32], [Decimal64], [Decimal128], [Char], [Timestamp], [UUID], []byte,
// string, [Symbol], []any, [Map], [Array] or [Described].
package amqp

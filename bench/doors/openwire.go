package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
)

// wire gathers a client's frames into one write. It remembers a failure to encode until then.
type wire struct {
	conn net.Conn
	in   *bufio.Reader
	out  []byte
	err  error
}

func newWire(conn net.Conn) wire { return wire{conn: conn, in: bufio.NewReaderSize(conn, 256<<10)} }

func (w *wire) put(out []byte, err error) { w.out, w.err = out, errors.Join(w.err, err) }

func (w *wire) flush() error {
	if w.err == nil {
		_, w.err = w.conn.Write(w.out)
	}
	w.out = w.out[:0]
	return w.err
}

var destination = message.ParseDestination(queue, message.Queue)

// openWireClient sends each batch as a transaction.
type openWireClient struct {
	wire
	encoder  openwire.Encoder
	decoder  openwire.Decoder
	frame    []byte
	producer message.Producer
	sequence int64
	lastID   int32
}

func connectOpenWire(ctx context.Context, b *broker, name string) (client, error) {
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	id := "ID:bench-" + name
	c := &openWireClient{wire: newWire(conn), producer: message.Producer{Connection: id, Session: 1, Number: 1}}
	c.post(openwire.Options{}.Info())
	c.post(&openwire.ConnectionInfo{Connection: openwire.ConnectionID(id), ClientID: name})
	c.post(&openwire.SessionInfo{Session: openwire.SessionID{Connection: id, Value: 1}})
	return c, c.call(&openwire.ProducerInfo{Producer: c.producer, Destination: destination})
}

func (c *openWireClient) post(command openwire.Command) {
	c.lastID++
	command.Head().ID = c.lastID
	c.put(c.encoder.Append(c.out, command))
}

// call writes what was posted and then command, and waits for its answer.
func (c *openWireClient) call(command openwire.Command) error {
	command.Head().ResponseRequired = true
	c.post(command)
	if err := c.flush(); err != nil {
		return err
	}
	_, err := awaitCommand[*openwire.Response](c)
	return err
}

func awaitCommand[T openwire.Command](c *openWireClient) (none T, _ error) {
	for {
		prefix, err := c.in.Peek(openwire.PrefixSize)
		if err != nil {
			return none, err
		}
		size := openwire.PrefixSize + int(binary.BigEndian.Uint32(prefix))
		c.frame = slices.Grow(c.frame[:0], size)[:size]
		if _, err := io.ReadFull(c.in, c.frame); err != nil {
			return none, err
		}
		command, err := c.decoder.Decode(c.frame[openwire.PrefixSize:])
		if err != nil {
			return none, err
		}
		switch command := command.(type) {
		case *openwire.ExceptionResponse, *openwire.ConnectionError:
			return none, fmt.Errorf("the broker said %+v", command)
		case T:
			return command, nil
		}
	}
}

func (c *openWireClient) send(bodies [][]byte) error {
	id := c.producer.Connection
	tx := openwire.TransactionID{Kind: openwire.LocalTransaction, Connection: id, Value: c.sequence + 1}
	c.post(&openwire.TransactionInfo{Connection: openwire.ConnectionID(id), Transaction: tx, Op: openwire.TxBegin})
	e := &message.Message{Destination: destination, Persistent: true, Priority: message.DefaultPriority, Timestamp: time.Now().UnixMilli()}
	m := &openwire.Message{Envelope: e, Transaction: tx}
	e.Body = message.Body{Kind: message.TextBody, Encoding: message.OpenWire}
	for _, text := range bodies {
		c.sequence++
		e.Label = message.Label{Producer: c.producer, Sequence: c.sequence}
		// ASCII is the same in Java's UTF-8, so the text needs only its length.
		e.Body.Data = append(binary.BigEndian.AppendUint32(e.Body.Data[:0], uint32(len(text))), text...)
		c.post(m)
	}
	return c.call(&openwire.TransactionInfo{Connection: openwire.ConnectionID(id), Transaction: tx, Op: openwire.TxCommitOnePhase})
}

func (c *openWireClient) consumer() openwire.ConsumerID {
	return openwire.ConsumerID{Connection: c.producer.Connection, Session: 1, Value: 1}
}

func (c *openWireClient) subscribe(prefetch int) error {
	return c.call(&openwire.ConsumerInfo{Consumer: c.consumer(), Destination: destination, Prefetch: int32(prefetch), DispatchAsync: true})
}

func (c *openWireClient) receive(count int, check func([]byte) error) error {
	ack := &openwire.MessageAck{Destination: destination, Consumer: c.consumer(), Type: openwire.AckStandard, Count: int32(count)}
	for i := range count {
		d, err := awaitCommand[*openwire.MessageDispatch](c)
		if err != nil {
			return err
		}
		text, err := body.ToPlain(d.Message.Envelope.Body)
		if err = errors.Join(err, check(text.Data)); err != nil {
			return err
		}
		if ack.Last = d.Message.MessageID(); i == 0 {
			ack.First = ack.Last
		}
	}
	c.post(ack)
	return c.flush()
}

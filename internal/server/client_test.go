package server_test

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

// patience is how long a test waits for an answer before it calls the broker hung.
const patience = time.Minute

// disk is a file system in memory, with plenty of room.
type disk struct {
	vfs.FS
	// syncLog, if set, stands in for each sync of the write-ahead log.
	syncLog func(sync func() error) error
}

func (disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1 << 39, TotalBytes: 1 << 40}, nil
}

func (d disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	return d.wrap(name, file), err
}

func (d disk) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(old, name, category)
	return d.wrap(name, file), err
}

func (d disk) wrap(name string, file vfs.File) vfs.File {
	if file == nil || d.syncLog == nil || !strings.HasSuffix(name, ".log") {
		return file
	}
	return logFile{file, d.syncLog}
}

type logFile struct {
	vfs.File
	sync func(func() error) error
}

func (f logFile) Sync() error     { return f.sync(f.File.Sync) }
func (f logFile) SyncData() error { return f.sync(f.File.SyncData) }

// serve starts a server with so little memory that windows overflow and the store writes tables.
func serve(t *testing.T, on disk) (s *server.Server, operator *broker.Session) {
	t.Helper()
	s, err := server.Start(server.Config{Data: "data", Listen: []string{"127.0.0.1:0"}, HTTP: "127.0.0.1:0", Memory: 2 << 20, FS: on})
	must(t, err)
	operator, err = s.Broker.Connect(broker.Identity{}, nil)
	must(t, err)
	return s, operator
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func queue(name string) message.Destination { return message.ParseDestination(name, message.Queue) }

// client is a small OpenWire client, for one goroutine.
type client struct {
	net.Conn
	name    string
	in      *bufio.Reader
	encoder wire.Encoder
	decoder wire.Decoder
	lastID  int32
	// inbox and complaints hold what came while the client waited for something else.
	inbox      []wire.MessageDispatch
	complaints []wire.Exception
}

// refusal is an ExceptionResponse.
type refusal struct{ wire.Exception }

func (r refusal) Error() string { return r.Class + ": " + r.Message }

func dial(s *server.Server, name string) (*client, error) {
	conn, err := net.Dial("tcp", s.Listen[0])
	return &client{Conn: conn, name: name, in: bufio.NewReader(conn)}, err
}

func (c *client) greet() error { return c.post(wire.Options{}.Info()) }

// connect opens a connection as a failover client does, with its name as the client id.
func connect(s *server.Server, name string) (*client, error) {
	c, err := dial(s, name)
	if err == nil {
		err = errors.Join(c.greet(), c.call(&wire.ConnectionInfo{Connection: wire.ConnectionID(name), ClientID: name, FaultTolerant: true}))
	}
	return c, err
}

// post writes a command, and waits for nothing.
func (c *client) post(command wire.Command) error {
	c.lastID++
	command.Head().ID = c.lastID
	frame, err := c.encoder.Append(nil, command)
	if err != nil {
		return err
	}
	return c.write(frame)
}

func (c *client) write(data []byte) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.Write(data)
	return err
}

func (c *client) read() (wire.Command, error) {
	var size uint32
	if err := binary.Read(c.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, err
	}
	command, err := c.decoder.Decode(frame)
	switch command := command.(type) {
	case *wire.MessageDispatch:
		c.inbox = append(c.inbox, *command)
	case *wire.ConnectionError:
		c.complaints = append(c.complaints, command.Exception)
	}
	return command, err
}

// ask writes a command and returns its answer.
func (c *client) ask(command wire.Command) (answer wire.Command, err error) {
	command.Head().ResponseRequired = true
	for err = c.post(command); err == nil; {
		var to int32
		answer, err = c.read()
		switch answer := answer.(type) {
		case *wire.Response:
			to = answer.CorrelationID
		case *wire.IntegerResponse:
			to = answer.CorrelationID
		case *wire.DataArrayResponse:
			to = answer.CorrelationID
		case *wire.ExceptionResponse:
			if answer.CorrelationID == c.lastID {
				return nil, refusal{answer.Exception}
			}
		}
		if to == c.lastID {
			break
		}
	}
	return answer, err
}

func (c *client) call(command wire.Command) error {
	_, err := c.ask(command)
	return err
}

func (c *client) producer(number int64) message.Producer {
	return message.Producer{Connection: c.name, Session: 1, Number: number}
}

func (c *client) consumer(number int64) wire.ConsumerID {
	return wire.ConsumerID{Connection: c.name, Session: 1, Value: number}
}

// message makes a persistent message that is known by its correlation id.
func (c *client) message(producer, sequence int64, to message.Destination, name string) *wire.Message {
	return &wire.Message{Envelope: &message.Message{
		Destination: to, CorrelationID: name, Persistent: true, Priority: message.DefaultPriority,
		Label: message.Label{Producer: c.producer(producer), Sequence: sequence},
		Body:  message.Body{Kind: message.BytesBody, Encoding: message.OpenWire, Data: []byte(strings.Repeat(name, 40))},
	}}
}

// pull returns the next message of the client's only consumer; one with no Envelope if there is none.
func (c *client) pull(consumer wire.ConsumerID) (d wire.MessageDispatch, err error) {
	for err = c.post(&wire.MessagePull{Consumer: consumer, Timeout: -1}); err == nil && len(c.inbox) == 0; {
		_, err = c.read()
	}
	if err == nil {
		d, c.inbox = c.inbox[0], c.inbox[1:]
	}
	return d, err
}

func ack(d wire.MessageDispatch, kind wire.AckType, tx wire.TransactionID) *wire.MessageAck {
	id := d.Message.MessageID()
	return &wire.MessageAck{Consumer: d.Consumer, Type: kind, First: id, Last: id, Count: 1, Transaction: tx}
}

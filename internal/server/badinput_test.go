package server_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/openwire"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/server"
)

// withBystander starts a server, and a client that must be served as ever once the test is over.
func withBystander(t *testing.T) *server.Server {
	s, _ := serve(t, disk{FS: vfs.NewMem()})
	bystander, err := connect(s, "bystander")
	must(t, err)
	t.Cleanup(func() {
		roundTrip(t, bystander)
		must(t, errors.Join(bystander.Close(), s.Close()))
	})
	return s
}

// roundTrip shows that a connection works, and that nothing refused has reached its queue.
func roundTrip(t *testing.T, c *client) {
	t.Helper()
	must(t, c.call(c.message(1, 1, queue(c.name), "good")))
	must(t, c.call(&wire.ConsumerInfo{Consumer: c.consumer(99), Destination: queue(c.name)}))
	d, err := c.pull(c.consumer(99))
	must(t, err)
	if m := d.Message.Envelope; m == nil || m.CorrelationID != "good" {
		t.Fatalf("received %+v", m)
	}
}

func framed(payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

func TestBadFramesEndTheirConnectionAlone(t *testing.T) {
	s := withBystander(t)
	encode := func(command wire.Command) []byte {
		frame, err := new(wire.Encoder).Append(nil, command)
		must(t, err)
		return frame
	}
	hello := encode(wire.Options{}.Info())
	opened := append(bytes.Clone(hello), encode(&wire.ConnectionInfo{Connection: "bad"})...)
	send := encode(new(client).message(1, 1, queue("bystander"), "bad"))[wire.PrefixSize:]
	for name, test := range map[string]struct {
		before, input []byte
		complaint     string
	}{
		"no known protocol":       {nil, []byte("GET / HTTP/1.1\r\n\r\n"), ""},
		"zeros":                   {nil, make([]byte, 64), ""},
		"too old a version":       {nil, encode(wire.Options{Version: 2}.Info()), "version"},
		"large before opening":    {hello, []byte{0, 2, 0, 0}, "131072 bytes, and the limit is 65536"},
		"false length":            {opened, []byte{0x7f, 0xff, 0xff, 0xff}, "2147483647 bytes, and the limit is"},
		"negative length":         {opened, []byte{0xff, 0xff, 0xff, 0xff}, "and the limit is"},
		"oversized, and all sent": {opened, append([]byte{0x10, 0, 0, 0}, make([]byte, 8<<20)...), "and the limit is"},
		"empty frame":             {opened, framed(), "frame"},
		"unknown type":            {opened, framed(200, 1, 2, 3), "200"},
		"message cut short":       {opened, framed(send[:len(send)/2]...), "Message"},
		"a bridge":                {hello, encode(&wire.BrokerInfo{}), "network bridge"},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := dial(s, "bad")
			must(t, err)
			defer func() { must(t, c.Close()) }()
			_ = c.write(append(bytes.Clone(test.before), test.input...)) // the broker need not hear it out
			for err == nil {
				_, err = c.read()
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the connection stayed open")
			}
			if test.complaint != "" && (len(c.complaints) != 1 || !strings.Contains(c.complaints[0].Message, test.complaint)) {
				t.Fatalf("the client was told %q, want %q", c.complaints, test.complaint)
			}
		})
	}
}

func TestBadRequestsAreRefusedAndTheConnectionGoesOn(t *testing.T) {
	s := withBystander(t)
	local, branch := wire.TransactionID{Kind: wire.LocalTransaction, Connection: "c", Value: 7}, wire.TransactionID{Kind: wire.XATransaction, Global: "g"}
	send := func(vary func(m *message.Message)) *wire.Message {
		m := new(client).message(1, 1, queue("c"), "bad")
		vary(m.Envelope)
		return m
	}
	sendTo := func(to string) *wire.Message { return send(func(m *message.Message) { m.Destination = queue(to) }) }
	within := func(tx wire.TransactionID, m *wire.Message) *wire.Message {
		m.Transaction = tx
		return m
	}
	malformed := func(m *message.Message) { m.Properties = []byte{0x7f, 0, 0, 0, 1} }
	step := func(tx wire.TransactionID, op wire.TransactionOp) wire.Command {
		return &wire.TransactionInfo{Transaction: tx, Op: op}
	}
	type commands = []wire.Command
	// The last command is refused.
	for name, test := range map[string]struct {
		commands    commands
		class, text string
	}{
		"oversized":            {commands{send(func(m *message.Message) { m.Body.Data = make([]byte, broker.MaxMessageSize+4096) })}, wire.ClassJMSException, "the limit is 104857600"},
		"malformed properties": {commands{send(malformed)}, wire.ClassJMSException, "properties are malformed"},
		"no destination":       {commands{send(func(m *message.Message) { m.Destination = message.Destination{} })}, wire.ClassInvalidDestination, "no destination"},
		"to a wildcard":        {commands{sendTo("c,x.>")}, wire.ClassInvalidDestination, "many destinations"},
		"to a missing queue":   {commands{sendTo("temp-queue://gone")}, wire.ClassInvalidDestination, "does not exist"},
		"too long a name":      {commands{sendTo(strings.Repeat("x", 2000))}, wire.ClassInvalidDestination, "the limit is 1024"},
		"broken selector":      {commands{&wire.ConsumerInfo{Destination: queue("c"), Selector: "price >"}}, wire.ClassInvalidSelector, "invalid selector"},
		"bottomless selector":  {commands{&wire.ConsumerInfo{Destination: queue("c"), Selector: strings.Repeat("(", 60_000)}}, wire.ClassInvalidSelector, "invalid selector"},
		"browsing a topic":     {commands{&wire.ConsumerInfo{Destination: topic, Browser: true}}, wire.ClassInvalidDestination, "is a topic"},
		"unknown subscription": {commands{&wire.RemoveSubscriptionInfo{Subscription: "s"}}, wire.ClassInvalidDestination, "no durable subscription"},
		"unknown kind of ack":  {commands{&wire.MessageAck{Type: 42}}, wire.ClassJMSException, "unknown type 42"},
		"second connection":    {commands{&wire.ConnectionInfo{Connection: "other"}}, wire.ClassJMSException, "already has a connection"},
		"a broker's command":   {commands{&wire.ProducerAck{}}, wire.ClassJMSException, "may not send"},
		"commit of nothing":    {commands{step(local, wire.TxCommitOnePhase)}, wire.ClassTransactionRolledBack, "not been started"},
		"send with no begin":   {commands{within(local, sendTo("c")), step(local, wire.TxCommitOnePhase)}, wire.ClassTransactionRolledBack, "not been started"},
		"commit after a refusal": {
			commands{step(local, wire.TxBegin), within(local, sendTo("c")), within(local, send(malformed)), step(local, wire.TxCommitOnePhase)},
			wire.ClassTransactionRolledBack, "properties are malformed",
		},
		"commit after an unknown ack": {
			commands{step(local, wire.TxBegin), within(local, sendTo("c")), &wire.MessageAck{Type: wire.AckStandard, Transaction: local}, step(local, wire.TxCommitOnePhase)},
			wire.ClassTransactionRolledBack, "not delivered on this connection",
		},
		"unknown branch":    {commands{step(branch, wire.TxPrepare)}, wire.ClassXA, "xaErrorCode:-4"},
		"unprepared branch": {commands{step(branch, wire.TxBegin), step(branch, wire.TxCommitTwoPhase)}, wire.ClassXA, "xaErrorCode:-6"},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := connect(s, "c")
			must(t, err)
			last := len(test.commands) - 1
			for _, command := range test.commands[:last] {
				must(t, c.post(command))
			}
			var refused refusal
			if err := c.call(test.commands[last]); !errors.As(err, &refused) || refused.Class != test.class || !strings.Contains(refused.Message, test.text) {
				t.Errorf("got %v, want %s with %q", err, test.class, test.text)
			}
			roundTrip(t, c)
			must(t, c.Close())
		})
	}
}

func TestCommandsOutOfTurn(t *testing.T) {
	s := withBystander(t)
	c, err := dial(s, "early")
	must(t, err)
	must(t, c.greet())
	for _, command := range []wire.Command{
		c.message(1, 1, queue("early"), "bad"), &wire.ConsumerInfo{Destination: topic}, &wire.ConnectionInfo{Connection: "early", ClientID: "bystander"},
	} {
		if err := c.call(command); !errors.As(err, new(refusal)) {
			t.Errorf("a %T got %v, want a refusal", command, err)
		}
	}
	must(t, c.call(&wire.ConnectionInfo{Connection: "early"}))
	// After a failover these are normal, so they are answered and change nothing.
	for _, command := range []wire.Command{
		&wire.MessageAck{Consumer: c.consumer(5), Type: wire.AckStandard}, &wire.MessagePull{Consumer: c.consumer(5)},
		&wire.ConsumerControl{Consumer: c.consumer(5)}, &wire.RemoveInfo{Object: c.consumer(5)}, &wire.RemoveInfo{Object: c.producer(5)},
	} {
		must(t, c.call(command))
	}
	must(t, c.post(c.message(1, 1, queue("x.*"), "bad")))
	roundTrip(t, c)
	if len(c.complaints) != 1 || c.complaints[0].Class != wire.ClassInvalidDestination {
		t.Errorf("a send that wanted no answer was refused with %q", c.complaints)
	}
	must(t, c.Close())
}

package stomp

import (
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
)

func TestBadGreetingsEndTheConnection(t *testing.T) {
	r := newRig(t)
	r.connect("client-id:taken")
	for cause, frame := range map[string][]string{
		"must be CONNECT": {wire.Send, "destination:q"}, "1.0,1.1,1.2": {wire.Connect, "accept-version:3"},
		"heart-beat": {wire.Stomp, "heart-beat:often"}, "in use": {wire.Connect, "client-id:taken"},
	} {
		c := r.dial()
		c.refused(cause, frame[0], frame[1:]...)
		c.ends()
	}
}

func TestRefusalsKeepTheConnection(t *testing.T) {
	c := newRig(t).connect().subscribe("/queue/q")
	for cause, frame := range map[string][]string{
		"connected already":            {wire.Connect},
		"not a command":                {wire.Message},
		"needs the header destination": {wire.Send},
		"does not exist":               {wire.Send, "destination:/remote-temp-queue/gone"},
		"has not begun":                {wire.Send, "destination:q", "transaction:t"},
		"needs the header transaction": {wire.Abort},
		"needs the header id":          {wire.Subscribe, "destination:q"},
		"is in use":                    {wire.Subscribe, "destination:q", "id:s"},
		"the limit is 1024":            {wire.Subscribe, "destination:q", "id:" + strings.Repeat("x", 1025)},
		"must be auto":                 {wire.Subscribe, "destination:q", "id:2", "ack:never"},
		"activemq.prefetchSize":        {wire.Subscribe, "destination:q", "id:2", "activemq.prefetchSize:-1"},
		"invalid selector":             {wire.Subscribe, "destination:q", "id:2", "selector:a ="},
		"client-id":                    {wire.Subscribe, "destination:/topic/t", "id:2", "activemq.subscriptionName:d"},
		"no subscription":              {wire.Unsubscribe, "id:2"},
		"awaits acknowledgement":       {wire.Nack, "id:1-1"},
	} {
		c.refused(cause, frame[0], frame[1:]...)
	}
	c.send("q", "still served")
	c.gets("still served")
}

func TestABodyPastTheLimitIsRefusedUnread(t *testing.T) {
	c := newRig(t).connect()
	must(c.conn.Write([]byte("SEND\ndestination:q\ncontent-length:" + strconv.Itoa(broker.MaxMessageSize+1) + "\n\n")))
	wantEqual(t, strings.Contains(c.expect(wire.Error).Get("message"), "above the limit"), true)
	c.ends()
}

func TestRepliesWaitForTheStoreInOrder(t *testing.T) {
	r := newRig(t)
	r.fill()
	c := r.connect().subscribe("/topic/t")
	r.store.hold.Lock()
	c.send("/queue/q", "stored", "persistent:true")
	c.send("/topic/t", "not stored", "receipt:1")
	c.put(wire.Commit, "receipt:2")
	c.put(wire.Begin, "transaction:t", "receipt:3")
	c.send("/topic/t", "marker")
	func() {
		defer r.store.hold.Unlock()
		c.gets("not stored", "marker") // a reply before the marker would fail this
	}()
	for i, command := range []string{wire.Receipt, wire.Error, wire.Receipt} {
		wantEqual(t, c.expect(command).Get("receipt-id"), strconv.Itoa(i+1))
	}
}

func TestAFailedCommitIsNeitherConfirmedNorRefused(t *testing.T) {
	for _, last := range [][]string{{wire.Send, "destination:q", "persistent:true"}, {wire.Disconnect}} {
		r := newRig(t)
		c := r.connect()
		r.store.failing.Store(true)
		must(c.conn.Write(append(c.encode(wire.Send, "x", "destination:q", "persistent:true"), c.encode(last[0], "", append(last[1:], "receipt:r")...)...)))
		c.ends()
	}
}

func TestAStoppingBrokerOnlyCloses(t *testing.T) {
	r := newRig(t)
	c := r.connect().subscribe("q")
	wantEqual(t, r.broker.Close(), nil)
	c.ends()
	late := r.dial()
	late.put(wire.Connect)
	late.ends()
}

func TestDisconnectCoversADeadLetter(t *testing.T) {
	r := newRig(t)
	r.fill("bad")
	c := r.connect().subscribe("q", "ack:client")
	c.put(wire.Nack, c.naming(c.message())...)
	c.call(wire.Disconnect)
	wantEqual(t, r.backlog(broker.DefaultDeadLetter).Ready, int64(1))
	c.ends()
}

func TestBeatsAreSentAndSilenceEndsTheConnection(t *testing.T) {
	r := newRig(t)
	c := r.dial()
	c.put(wire.Connect, "accept-version:1.1", "heart-beat:0,1")
	wantEqual(t, c.expect(wire.Connected).Get("heart-beat"), "100,0")
	c.expect(wire.Beat)
	c.expect(wire.Beat)
	r.connect("heart-beat:100,0").ends()
}

package stomp

import (
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/message"
)

func inEveryVersion(t *testing.T, test func(t *testing.T, r *rig, c *client)) {
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		t.Run(version, func(t *testing.T) {
			r := newRig(t)
			test(t, r, r.dial().connect(version))
		})
	}
}

func TestAckModes(t *testing.T) {
	for mode, left := range map[string]string{"client": "d", "client-individual": "a b d"} {
		inEveryVersion(t, func(t *testing.T, r *rig, c *client) {
			r.fill("a", "b", "c", "d")
			third := c.subscribe("q", "ack:"+mode).gets("a", "b", "c", "d")[2]
			c.call(wire.Ack, c.naming(third)...)
			c.refused("awaits acknowledgement", wire.Ack, c.naming(third)...)
			wantEqual(t, r.waiting("q"), left)
		})
	}
}

func TestNackSpeaksOfOneMessage(t *testing.T) {
	inEveryVersion(t, func(t *testing.T, r *rig, c *client) {
		r.fill("a", "b")
		first := c.subscribe("q", "ack:client").gets("a", "b")[1]
		c.call(wire.Nack, c.naming(first, "requeue:true")...)
		again := c.gets("b")[0]
		wantEqual(t, []string{again.Get("redelivered"), again.Get("message-id")}, []string{"true", first.Get("message-id")})
		c.call(wire.Nack, c.naming(again)...)
		wantEqual(t, []string{r.waiting("q"), r.waiting(broker.DefaultDeadLetter)}, []string{"a", "b"})
	})
}

func TestEndlessRetriesEndAsADeadLetter(t *testing.T) {
	r := newRig(t)
	r.fill("a")
	c := r.connect().subscribe("q", "ack:client")
	for range 10 {
		c.put(wire.Nack, c.naming(c.message(), "requeue:true")...)
	}
	r.connect().subscribe(broker.DefaultDeadLetter).gets("a")
}

func TestMessagesWithOneIDAreToldApart(t *testing.T) {
	r := newRig(t)
	for i, id := range []string{"same", "same", "two\rlines"} {
		r.publish(&message.Message{Label: message.Label{Text: id}, Body: body.Text(strconv.Itoa(i))})
	}
	c := r.dial().connect("1.1").subscribe("q", "ack:client-individual")
	for _, f := range c.gets("0", "1", "2")[1:] {
		c.call(wire.Ack, c.naming(f)...)
	}
	wantEqual(t, r.waiting("q"), "0")
}

func TestAbortLeavesMessagesToAcknowledgeAgain(t *testing.T) {
	inEveryVersion(t, func(t *testing.T, r *rig, c *client) {
		r.fill("a", "b", "c")
		a := c.subscribe("q", "ack:client", "activemq.prefetchSize:1").gets("a")[0]
		c.call(wire.Begin, "transaction:t")
		c.call(wire.Ack, c.naming(a, "transaction:t")...)
		b := c.gets("b")[0]
		c.call(wire.Abort, "transaction:t")
		c.call(wire.Begin, "transaction:t")
		c.call(wire.Ack, c.naming(b, "transaction:t")...)
		c.call(wire.Ack, c.naming(a, "transaction:t")...)
		c.gets("c")
		wantEqual(t, r.waiting("q"), "a b c")
		c.call(wire.Commit, "transaction:t")
		wantEqual(t, r.waiting("q"), "c")
	})
}

func TestACumulativeAckSparesWhatATransactionHas(t *testing.T) {
	r := newRig(t)
	r.fill("a", "b", "c")
	c := r.connect().subscribe("q", "ack:client")
	frames := c.gets("a", "b", "c")
	c.call(wire.Begin, "transaction:t")
	c.call(wire.Nack, c.naming(frames[1], "transaction:t")...)
	c.call(wire.Ack, c.naming(frames[2])...)
	wantEqual(t, r.waiting("q"), "b")
	c.call(wire.Commit, "transaction:t")
	r.connect().subscribe(broker.DefaultDeadLetter).gets("b")
}

func TestATransactionOutlivesItsSubscription(t *testing.T) {
	for ending, left := range map[string]string{wire.Commit: "", wire.Abort: "a"} {
		r := newRig(t)
		r.fill("a")
		c := r.connect().subscribe("q", "ack:client")
		c.call(wire.Begin, "transaction:t")
		c.call(wire.Ack, c.naming(c.message(), "transaction:t")...)
		c.call(wire.Unsubscribe, "id:s")
		c.call(ending, "transaction:t")
		wantEqual(t, r.waiting("q"), left)
	}
}

func TestARefusedFrameFailsItsTransaction(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	for cause, frame := range map[string][]string{"priority": {wire.Send, "destination:q", "priority:high"}, "awaits": {wire.Ack, "id:x"}} {
		c.call(wire.Begin, "transaction:t")
		c.send("q", "half", "transaction:t")
		c.refused(cause, frame[0], append(frame[1:], "transaction:t")...)
		c.refused("rolled back", wire.Commit, "transaction:t")
	}
	wantEqual(t, r.waiting("q"), "")
}

func TestAutoConsumesOnlyWhatWasWritten(t *testing.T) {
	r := newRig(t)
	c := r.pipe().connect("1.2").subscribe("q")
	r.fill("read")
	c.gets("read")
	r.fill("unread", "unread too")
	c.drop()
	wantEqual(t, r.waiting("q"), "unread unread too")
}

func TestAutoSubscribersThatComeAndGoGetEachMessageOnce(t *testing.T) {
	r := newRig(t)
	bodies := make([]string, 600)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i)
	}
	r.fill(bodies...)
	for visit := 0; len(bodies) > 0; visit++ {
		c := r.connect().subscribe("q", "activemq.prefetchSize:7")
		c.gets(bodies[0])
		if visit%2 == 0 {
			c.call(wire.Unsubscribe, "id:s")
		}
		c.call(wire.Disconnect)
		count := 1 + len(c.inbox)
		for _, f := range c.gets(bodies[1:count]...) {
			wantEqual(t, f.Get("redelivered"), "")
		}
		bodies = bodies[count:]
		c.drop()
	}
	wantEqual(t, r.waiting("q"), "")
}

func TestOnlyTheMessageAtFaultDiesOfCrashes(t *testing.T) {
	r := newRig(t)
	r.fill("poison", "healthy")
	for range 12 { // orderly visits harm neither
		c := r.connect().subscribe("q", "ack:client")
		c.gets("poison", "healthy")
		c.call(wire.Disconnect)
	}
	for range 9 {
		c := r.connect().subscribe("q", "ack:client")
		c.gets("poison", "healthy")
		c.drop()
	}
	r.connect().subscribe(broker.DefaultDeadLetter).gets("poison")
	wantEqual(t, r.connect().subscribe("q").gets("healthy")[0].Get("redelivered"), "true")
}

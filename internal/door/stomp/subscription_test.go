package stomp

import (
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	wire "github.com/weirmq/weir/internal/codec/stomp"
	"github.com/weirmq/weir/internal/message"
)

// publish sends a persistent message to /queue/q, as another door would.
func (r *rig) publish(m *message.Message) {
	m.Destination, m.Persistent = message.Destination{Kind: message.Queue, Name: "q"}, true
	wantEqual(r.t, broker.Await(func(done broker.Done) error { return r.operator.Send(m, broker.Mark{}, nil, done) }), nil)
}

func TestBodiesFromOtherDoors(t *testing.T) {
	r := newRig(t)
	fields := must(body.Map(message.Map{{Name: "n", Value: int32(5)}}))
	for _, content := range []message.Body{
		must(body.ToOpenWire(fields)), {Kind: message.MapBody, Data: []byte{0xff}}, must(body.ToAMQP(must(body.Stream([]any{"a", true})))),
	} {
		r.publish(&message.Message{Body: content})
	}
	c := r.connect().subscribe("q", "activemq.prefetchSize:1")
	c.gets(`{"n":5}`, `["a",true]`)
	c.call(wire.Unsubscribe, "id:s")

	r.publish(&message.Message{Body: fields})
	c.subscribe("q", "transformation:jms-map-json").gets(`{"map":{"entry":[{"string":"n","int":5}]}}`)
}

func TestWhatCannotBeConvertedIsDeadLettered(t *testing.T) {
	r := newRig(t)
	r.publish(&message.Message{Body: must(body.Map(message.Map{{Name: "k", Value: "\a"}}))})
	r.connect().subscribe("q", "transformation:jms-map-xml")
	dead := r.connect().subscribe(broker.DefaultDeadLetter).gets(`{"k":"\u0007"}`)[0]
	wantEqual(t, strings.Contains(dead.Get(broker.PropertyFailureCause), "XML cannot carry"), true)
}

func TestSelectorsConvertHeaders(t *testing.T) {
	c := newRig(t).connect().subscribe("/topic/t", "selector:size > 9")
	c.send("/topic/t", "small", "size:2")
	c.send("/topic/t", "large", "size:10")
	c.gets("large")
}

func TestPreferredConsumers(t *testing.T) {
	for _, header := range []string{"activemq.exclusive:true", "activemq.priority:5"} {
		r := newRig(t)
		r.connect().subscribe("q")
		preferred := r.connect().subscribe("q", header)
		r.fill("a", "b", "c")
		preferred.gets("a", "b", "c")
	}
}

func TestNoLocal(t *testing.T) {
	r := newRig(t)
	c := r.connect().subscribe("/topic/t", "activemq.noLocal:true")
	c.call(wire.Send, "destination:/topic/t")
	r.connect().send("/topic/t", "another's")
	c.gets("another's")
}

func TestADelayedMessageIsOvertaken(t *testing.T) {
	c := newRig(t).connect().subscribe("q")
	must(c.conn.Write(append(c.encode(wire.Send, "later", "destination:q", "AMQ_SCHEDULED_DELAY:300"), c.encode(wire.Send, "now", "destination:q")...)))
	c.gets("now", "later")
}

func TestABrowserMayAcknowledge(t *testing.T) {
	inEveryVersion(t, func(t *testing.T, r *rig, c *client) {
		r.fill("a", "b")
		c.subscribe("q", "browser:true", "ack:client", "activemq.prefetchSize:1")
		c.call(wire.Ack, c.naming(c.gets("a")[0])...)
		c.call(wire.Ack, c.naming(c.gets("b")[0])...)
		wantEqual(t, c.message().Get("browser"), "end")
		wantEqual(t, r.waiting("q"), "a b")
	})
}

func TestADurableSubscriptionIsRemovedOnlyWhenIdle(t *testing.T) {
	const durable = "activemq.subscriptionName:audit"
	c := newRig(t).connect("client-id:me").subscribe("/topic/t", durable)
	c.refused("in use", wire.Unsubscribe, "id:s", durable)
	c.call(wire.Unsubscribe, "id:s")
	c.send("/topic/t", "kept", "persistent:true")
	c.subscribe("/topic/t", durable).gets("kept")
	c.call(wire.Unsubscribe, "id:s")
	c.send("/topic/t", "removed", "persistent:true")
	c.call(wire.Unsubscribe, durable)
	c.subscribe("/topic/t", durable).send("/topic/t", "new")
	c.gets("new")
}

func TestATemporaryQueueEndsWithItsConnection(t *testing.T) {
	r := newRig(t)
	asker, server := r.connect().subscribe("/temp-queue/r"), r.connect().subscribe("q")
	asker.send("q", "ping", "reply-to:/temp-queue/r")
	replyTo := server.message().Get("reply-to")
	server.send(replyTo, "pong")
	wantEqual(t, asker.gets("pong")[0].Get("destination"), "/temp-queue/r")
	server.refused("another connection", wire.Subscribe, "id:2", "destination:"+replyTo)
	asker.call(wire.Disconnect)
	server.refused("does not exist", wire.Send, "destination:"+replyTo)
}

func TestVersion10UnsubscribesByDestination(t *testing.T) {
	c := newRig(t).dial().connect("1.0")
	c.call(wire.Subscribe, "destination:/queue/q")
	c.call(wire.Unsubscribe, "destination:q")
	c.refused("no subscription to /queue/q", wire.Unsubscribe, "destination:q")
}

func TestAdvisoriesAreJSON(t *testing.T) {
	r := newRig(t)
	c := r.connect().subscribe("/topic/ActiveMQ.Advisory.Queue")
	r.fill("a")
	text := string(c.message().Body)
	wantEqual(t, strings.HasPrefix(text, `{"DestinationInfo":`) && strings.Contains(text, `"destination":"/queue/q"`), true)
}

package amqp_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
)

func TestEveryWayToConnect(t *testing.T) {
	r := start(t)
	for _, sasl := range []amqp.SASLType{nil, amqp.SASLTypeAnonymous(), amqp.SASLTypePlain("ann", "secret")} {
		c := r.connect(&amqp.ConnOptions{SASLType: sasl})
		r.equal(c.conn.Properties()["queue-prefix"], "queue://")
		c.send("q", "hello")
		check(c.conn.Close())
	}
	r.holds("q", "hello", "hello", "hello")
}

func TestLargeMessagesPassSmallFrames(t *testing.T) {
	c := start(t).connect(&amqp.ConnOptions{MaxFrameSize: 512})
	// go-amqp's session window is smaller than the number of frames.
	data := bytes.Repeat([]byte("0123456789abcdef"), 200_000)
	check(c.sender("q").Send(c.ctx, amqp.NewMessage(data), nil))
	c.send("q", "next")
	in := c.receiver("q", &amqp.ReceiverOptions{Credit: 2})
	c.equal(bytes.Equal(must(in.Receive(c.ctx, nil)).GetData(), data), true)
	c.gets(in, "next")
}

func TestEachSettleModeConsumes(t *testing.T) {
	c := start(t).connect(nil)
	for _, sending := range []amqp.SenderSettleMode{amqp.SenderSettleModeUnsettled, amqp.SenderSettleModeSettled, amqp.SenderSettleModeMixed} {
		for _, receiving := range []amqp.ReceiverSettleMode{amqp.ReceiverSettleModeFirst, amqp.ReceiverSettleModeSecond} {
			out := must(c.session.NewSender(c.ctx, "q", &amqp.SenderOptions{SettlementMode: &sending}))
			in := c.receiver("q", &amqp.ReceiverOptions{RequestedSenderSettleMode: &sending, SettlementMode: &receiving})
			check(out.Send(c.ctx, text("x"), nil))
			check(in.AcceptMessage(c.ctx, c.gets(in, "x")))
			check(in.Close(c.ctx))
			c.holds("q")
		}
	}
}

func TestOutcomesCountAndDeadLetter(t *testing.T) {
	c := start(t).connect(nil)
	c.send("q", "x")
	in := c.receiver("q", nil)
	check(in.ReleaseMessage(c.ctx, c.gets(in, "x")))
	m := c.gets(in, "x")
	c.equal(m.Header.DeliveryCount, uint32(0))
	check(in.ModifyMessage(c.ctx, m, &amqp.ModifyMessageOptions{DeliveryFailed: true}))
	m = c.gets(in, "x")
	c.equal(m.Header.DeliveryCount, uint32(1))
	check(in.RejectMessage(c.ctx, m, &amqp.Error{Condition: "app:bad", Description: "no such customer"}))

	dead := c.gets(c.receiver(broker.DefaultDeadLetter, nil), "x")
	c.equal(strings.Contains(dead.ApplicationProperties[broker.PropertyFailureCause].(string), "app:bad: no such customer"), true)
	c.equal(dead.Annotations["x-opt-original-destination"], "queue://q")
}

func TestClosingWithPrefetchedMessagesNeverKillsThem(t *testing.T) {
	c := start(t).connect(nil)
	c.send("q", "a", "b")
	for round := range 30 {
		in := c.receiver("q", &amqp.ReceiverOptions{Credit: 10})
		c.equal(c.gets(in, "a", "b").Header.DeliveryCount, uint32(min(round, 1)))
		check(in.Close(c.ctx))
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	c := start(t).connect(nil)
	_, err := c.session.NewSender(c.ctx, "temp-queue://gone", nil)
	c.refused(err, amqp.ErrCondNotFound, "temp-queue://gone")
	_, err = c.session.NewSender(c.ctx, "orders.>", nil)
	c.refused(err, amqp.ErrCondNotFound, "many destinations")
	_, err = c.session.NewReceiver(c.ctx, "q", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("a = = 1")}})
	c.refused(err, amqp.ErrCondInvalidField, "")

	relay := c.sender("")
	c.refused(relay.Send(c.ctx, text("lost"), nil), amqp.ErrCondNotFound, "no destination")
	m := text("found")
	m.Properties, m.Format = &amqp.MessageProperties{To: new("q")}, 7
	c.refused(relay.Send(c.ctx, m, nil), amqp.ErrCondNotImplemented, "message-format")
	m.Format = 0
	check(relay.Send(c.ctx, m, nil))
	c.holds("q", "found")
}

func TestSelectorAndBrowser(t *testing.T) {
	c := start(t).connect(nil)
	out := c.sender("q")
	for n, body := range numbered(4) {
		m := text(body)
		m.ApplicationProperties = map[string]any{"n": uint32(n)}
		check(out.Send(c.ctx, m, nil))
	}
	c.gets(c.receiver("q", &amqp.ReceiverOptions{Credit: 9, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("n > 1")}}), "m2", "m3")
	browser := c.receiver("q", &amqp.ReceiverOptions{Credit: 9, SourceDistributionMode: amqp.SourceDistributionModeCopy})
	check(browser.AcceptMessage(c.ctx, c.gets(browser, "m0", "m1")))
	check(browser.Close(c.ctx))
	c.holds("q", "m0", "m1")
}

func TestNoLocal(t *testing.T) {
	r := start(t)
	own := r.connect(nil)
	noLocal := amqp.NewLinkFilter("no-local", 0x468C00000003, []any{})
	in := own.receiver("topic://t", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{noLocal}})
	own.send("topic://t", "mine")
	r.connect(nil).send("topic://t", "theirs")
	r.gets(in, "theirs")
}

func TestDrainReturnsWhatIsThere(t *testing.T) {
	c := start(t).connect(nil)
	in := c.receiver("q", &amqp.ReceiverOptions{Credit: -1})
	for _, body := range numbered(20) {
		c.send("q", body)
		check(in.IssueCredit(5))
		check(in.AcceptMessage(c.ctx, c.gets(in, body)))
		check(in.DrainCredit(c.ctx, nil))
	}
	c.send("q", "no credit")
	c.holds("q", "no credit")
}

func TestDurableSubscriptionLastsUntilItsLinkIsClosed(t *testing.T) {
	r := start(t)
	me := &amqp.ConnOptions{ContainerID: "me"}
	durable := &amqp.ReceiverOptions{Name: "audit", SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever}
	c := r.connect(me)
	c.receiver("topic://t", durable)
	_, err := r.connect(me).session.NewReceiver(r.ctx, "topic://t", durable)
	r.refused(err, amqp.ErrCondResourceLocked, "in use")
	check(c.conn.Close())
	r.connect(nil).send("topic://t", "while away")

	c = r.afterPowerCut().connect(me)
	in := c.receiver("topic://t", durable)
	c.gets(in, "while away")
	check(in.Close(c.ctx))
	c.send("topic://t", "unheard")
	in = c.receiver("topic://t", durable)
	c.send("topic://t", "heard")
	c.gets(in, "heard")
}

func TestSubscriptionDefinedOnATopicIsAQueue(t *testing.T) {
	c := start(t).connect(nil)
	must(c.core.Apply([]broker.Definition{{
		Destination:   message.Destination{Kind: message.Topic, Name: "sales"},
		Subscriptions: []broker.SubscriptionDefinition{{Name: "audit"}},
	}}, false))
	c.send("topic://sales", "x")
	c.holds("sales::audit", "x")
}

func TestTemporaryQueueEndsWithItsLink(t *testing.T) {
	r := start(t)
	owner, other := r.connect(nil), r.connect(nil)
	replies := owner.receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	out := other.sender(replies.Address())
	check(out.Send(r.ctx, text("pong"), nil))
	r.gets(replies, "pong")
	_, err := other.session.NewReceiver(r.ctx, replies.Address(), nil)
	r.refused(err, amqp.ErrCondNotFound, "another connection")
	check(replies.Close(r.ctx))
	r.refused(out.Send(r.ctx, text("late"), nil), amqp.ErrCondNotFound, "does not exist")
}

func TestDelayedMessageWaits(t *testing.T) {
	c := start(t).connect(nil)
	for body, notes := range map[string]amqp.Annotations{
		"soon":  {"x-opt-delivery-delay": int64(1)},
		"later": {"x-opt-delivery-time": time.Now().Add(time.Hour).UnixMilli()},
	} {
		m := text(body)
		m.Annotations = notes
		check(c.sender("q").Send(c.ctx, m, nil))
	}
	c.gets(c.receiver("q", nil), "soon")
	c.eventually("one is left delayed", func() bool { return c.backlog("q").Delayed == 1 })
	c.holds("q")
}

func TestUnconvertibleMessageIsDeadLetteredAndCostsNoCredit(t *testing.T) {
	for _, mode := range []amqp.SenderSettleMode{amqp.SenderSettleModeUnsettled, amqp.SenderSettleModeSettled} {
		c := start(t).connect(nil)
		check(broker.Await(func(done broker.Done) error {
			return c.core.Send(&message.Message{
				Destination: message.Destination{Kind: message.Queue, Name: "q"}, Persistent: true, Priority: 4,
				Body: message.Body{Kind: message.MapBody, Encoding: message.OpenWire, Data: []byte{0, 0, 0, 1, 0xff}},
			}, broker.Mark{}, nil, done)
		}))
		c.send("q", "good")
		c.gets(c.receiver("q", &amqp.ReceiverOptions{Credit: 1, RequestedSenderSettleMode: &mode}), "good")
		c.eventually("it is dead", func() bool { return c.backlog("q").Dead == 1 && c.backlog(broker.DefaultDeadLetter).Ready == 1 })

		dead := broker.Selection{
			Target: broker.Target{Destination: message.Destination{Kind: message.Queue, Name: broker.DefaultDeadLetter}},
			Where:  broker.PropertyFailureCause + " LIKE '%cannot be given to an AMQP client%'",
		}
		found := 0
		check(c.core.Browse(c.ctx, dead, "", func(broker.Waiting) bool { found++; return true }))
		c.equal(found, 1)
	}
}

func TestMessageTooLargeForTheReceiverStaysInItsQueue(t *testing.T) {
	c := start(t).connect(nil)
	large := strings.Repeat("x", 2000)
	c.send("q", large)
	_, err := c.receiver("q", &amqp.ReceiverOptions{MaxMessageSize: 1000}).Receive(c.ctx, nil)
	c.refused(err, amqp.ErrCondMessageSizeExceeded, "1000")
	c.holds("q", large)
}

func TestManySendersAndReceiversLoseAndRepeatNothing(t *testing.T) {
	const senders, each = 8, 300
	r := start(t)
	got := make(chan string, senders*each)
	var want []string
	var work sync.WaitGroup
	shared := r.connect(nil)
	for i := range senders {
		bodies := numbered(each)
		for n := range bodies {
			bodies[n] += fmt.Sprint("/", i, strings.Repeat(".", n*i))
		}
		want = append(want, bodies...)
		c := shared
		if i%2 == 0 {
			c = r.connect(&amqp.ConnOptions{MaxFrameSize: 1024})
		}
		work.Go(func() { c.send("q", bodies...) })
		in := c.receiver("q", &amqp.ReceiverOptions{Credit: int32(1 + 7*i)})
		go func() {
			for n := 1; ; n++ {
				m, err := in.Receive(r.ctx, nil)
				if err != nil {
					return
				}
				if n%5 == 0 {
					_ = in.ReleaseMessage(r.ctx, m) // a failure shows as a missing message
				} else if in.AcceptMessage(r.ctx, m) == nil {
					got <- m.Value.(string)
				}
			}
		}()
	}
	work.Wait()
	r.eventually("all are consumed", func() bool { return r.backlog("q").Done == senders*each })
	var all []string
	for range want {
		all = append(all, <-got)
	}
	slices.Sort(all)
	slices.Sort(want)
	r.equal(slices.Equal(all, want), true)
}

package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/client"
)

func TestReceiveAndSettle(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	r.ok(c.Send(r.ctx, "q", text("plain")))
	r.ok(c.Send(r.ctx, "q", client.Message{Body: "chosen", Type: "urgent"}))
	receive := func(selector, body string, attempts int) *client.Received {
		t.Helper()
		m, err := c.Receive(r.ctx, "q", &client.ReceiveOptions{Selector: selector})
		if r.ok(err); m.Body != body || m.Attempts != attempts {
			t.Fatalf("got %v after %d attempts, want %s after %d", m.Body, m.Attempts, body, attempts)
		}
		return m
	}
	r.ok(receive("JMSType = 'urgent'", "chosen", 0).Reject(r.ctx, "no such customer"))
	if dead := r.take(c, "ActiveMQ.DLQ"); !strings.Contains(fmt.Sprint(dead.Properties), "no such customer") {
		t.Errorf("the dead letter has no reason: %v", dead.Properties)
	}
	r.ok(receive("", "plain", 0).Retry(r.ctx))
	m := receive("", "plain", 1)
	r.relay.cut()
	r.fails(m.Accept(r.ctx), client.ErrOutcomeUnknown)
	r.fails(m.Accept(r.ctx), client.ErrRefused)
	r.untilReady(c, "q", 1)
	r.take(c, "q")
	r.holds(c, "q")

	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	_, err := c.Receive(ctx, "q", nil)
	r.fails(err, context.DeadlineExceeded)
	r.ok(c.Send(r.ctx, "q", text("later")))
	r.ok(receive("", "later", 0).Accept(r.ctx))
	_, err = c.Receive(r.ctx, "q", &client.ReceiveOptions{Selector: "a = = 1"})
	r.fails(err, client.ErrRefused)
}

func TestHandlerErrorsRetryAndReject(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	r.ok(c.Ensure(r.ctx, "q", &client.Settings{MaxAttempts: 3, DeadLetter: "dead", RetryDelay: time.Millisecond}))
	r.ok(c.Ensure(r.ctx, "q", nil))
	in := newInbox()
	_, err := c.Listen(r.ctx, "q", func(_ context.Context, d *client.Delivery) error {
		if in <- d; d.Body == "hopeless" {
			return fmt.Errorf("wrapped: %w", client.Reject(errors.New(strings.Repeat("é\xff", 100_000))))
		}
		return errors.New("try again")
	}, nil)
	r.ok(err)
	for _, tries := range [][]string{{"failing", "failing", "failing"}, {"hopeless"}} {
		r.ok(c.Send(r.ctx, "q", text(tries[0])))
		if r.hears(in, tries...); r.take(c, "dead").Body != tries[0] || len(in) > 0 {
			t.Fatalf("%s was not dead-lettered after %d attempts", tries[0], len(tries))
		}
	}
	r.fails(c.Delete(r.ctx, "q"), client.ErrRefused)
}

// go-amqp cannot read a char.
func TestUnreadableMessageIsDeadLetteredAlone(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	r.ok(c.Ensure(r.ctx, "q", &client.Settings{MaxAttempts: 3, DeadLetter: "dead"}))
	for i := range 20 {
		if r.ok(c.Send(r.ctx, "q", text(fmt.Sprint(i)))); i == 9 {
			response, err := http.Post(r.api+"/v1/destinations/q/send", "application/json",
				strings.NewReader(`{"kind": "map", "body": {"c": "x"}, "body_types": {"c": "char"}}`))
			r.ok(err)
			r.ok(response.Body.Close())
		}
	}
	in := newInbox()
	_, err := c.Listen(r.ctx, "q", in.handle, nil)
	r.ok(err)
	for heard := map[any]bool{}; len(heard) < 20; {
		heard[r.next(in).Body] = true
	}
	r.untilReady(c, "dead", 1)
}

func TestSubscriptions(t *testing.T) {
	r := newRig(t)
	c, publisher := r.connectTo(r.relay.Addr().String(), "adaptor"), r.connectDirectly()
	subscribe := func(c *client.Client, in inbox, options client.SubscribeOptions) *client.Listener {
		t.Helper()
		l, err := c.Subscribe(r.ctx, "news", in.handle, &options)
		r.ok(err)
		return l
	}
	publish := func(body string) { r.ok(publisher.Publish(r.ctx, "news", client.Message{Body: body, Type: body})) }
	plain, chosen, durable, shared := newInbox(), newInbox(), newInbox(), newInbox()
	own, common := client.SubscribeOptions{Name: "own", Durable: true}, client.SubscribeOptions{Name: "common", Durable: true, Shared: true}
	subscribe(c, plain, client.SubscribeOptions{})
	subscribe(c, chosen, client.SubscribeOptions{Selector: "JMSType = 'two'"})
	named := []*client.Listener{subscribe(c, durable, own), subscribe(c, shared, common), subscribe(publisher, shared, common)}
	for _, options := range []client.SubscribeOptions{own, {Name: "x"}, {Shared: true}, {Name: "a|b", Shared: true}, {Prefetch: -1}} {
		_, err := c.Subscribe(r.ctx, "news", plain.handle, &options)
		r.fails(err, client.ErrRefused)
	}
	_, err := publisher.Subscribe(r.ctx, "news", plain.handle, &own)
	r.fails(err, client.ErrRefused)

	for _, body := range []string{"one", "two"} {
		publish(body)
		r.hears(plain, body)
		r.hears(durable, body)
		r.hears(shared, body)
	}
	r.hears(chosen, "two")
	for _, l := range named {
		r.ok(l.Close(r.ctx))
	}
	publish("while closed")
	r.hears(plain, "while closed")

	resumed := subscribe(c, durable, own)
	r.hears(durable, "while closed")
	r.until("the acceptance", func() bool {
		stats, _ := c.Stats(r.ctx, "topic://news")
		return stats.InFlight == 0
	})
	r.relay.outage()
	r.until("the broker to notice", func() bool {
		stats, _ := c.Stats(r.ctx, "topic://news")
		return stats.Consumers == 0
	})
	publish("while away")
	r.relay.restore()
	r.hears(durable, "while away")
	r.until("every subscription to resume", func() bool {
		stats, _ := c.Stats(r.ctx, "topic://news")
		return stats.Consumers == 3
	})
	publish("back")
	r.hears(plain, "back")
	subscribe(c, shared, common)
	r.hears(shared, "while closed", "while away", "back")

	r.ok(resumed.Close(r.ctx))
	r.ok(c.Unsubscribe(r.ctx, "news", "adaptor:own"))
	r.fails(c.Unsubscribe(r.ctx, "news", "adaptor:own"), client.ErrNotFound)
}

func TestAdministration(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	r.ok(c.Ensure(r.ctx, "topic://a/b", nil))
	_, err := c.Stats(r.ctx, "a/b")
	r.fails(err, client.ErrNotFound)
	r.fails(c.Ensure(r.ctx, "a/b", &client.Settings{RetryBackoff: -1}), client.ErrRefused)
	r.ok(c.Send(r.ctx, "a/b", client.Message{Type: "write"}))
	r.ok(c.Send(r.ctx, "a/b", client.Message{Delay: time.Hour}))
	if stats, err := c.Stats(r.ctx, "a/b"); err != nil || stats.Ready != 1 || stats.Delayed != 1 || stats.ByType["write"] != 1 {
		t.Errorf("got %+v, %v", stats, err)
	}
	r.ok(c.Delete(r.ctx, "a/b"))
	r.fails(c.Delete(r.ctx, "a/b"), client.ErrNotFound)
	r.ok(c.Delete(r.ctx, "topic://a/b"))
}

func TestCloseFinishesWorkAndLeavesNothing(t *testing.T) {
	r := newRig(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	c := r.connect()
	for i := range 50 {
		r.sendAsync(c, "q", text(fmt.Sprint(i)))
	}
	r.untilReady(c, "q", 50)
	r.ok(c.Send(r.ctx, "held", text("unsettled")))
	held, err := c.Receive(r.ctx, "held", nil)
	r.ok(err)
	call, err := c.Request(r.ctx, "nobody", text("hello"))
	r.ok(err)
	closed := make(chan error)
	_, err = c.Listen(r.ctx, "q", func(ctx context.Context, d *client.Delivery) error {
		if d.Body != "20" {
			return nil
		}
		go func() { closed <- c.Close(r.ctx) }()
		_, _ = c.Receive(ctx, "empty", nil) // it ends when Close has begun
		_, err := c.SendAsync(ctx, "out", text("last words"))
		return err
	}, nil)
	r.ok(err)
	r.ok(<-closed)
	r.fails(c.Send(r.ctx, "q", text("x")), client.ErrClosed)
	r.fails(held.Accept(r.ctx), client.ErrClosed)
	_, err = call.Next(r.ctx)
	r.fails(err, client.ErrClosed)

	c = r.connect()
	r.holds(c, "out", "last words")
	r.holds(c, "held", "unsettled")
	left := 0
	for m, err := range c.Browse(r.ctx, "q", "") {
		if left++; err != nil || m.Attempts != 0 {
			t.Errorf("%s has %d attempts (error: %v)", m.Body, m.Attempts, err)
		}
	}
	if left != 29 {
		t.Errorf("%d messages are left, want 29", left)
	}

	// Now with a broker that does not answer.
	r.ok(c.Send(r.ctx, "lost", text("confirmed")))
	_, err = c.Listen(r.ctx, "empty", newInbox().handle, nil)
	r.ok(err)
	r.relay.dropReplies()
	tried := r.sendAsync(c, "lost", text("tried"))
	r.untilReady(c, "lost", 2)
	untried := r.sendAsync(c, "lost", text("untried"))
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	r.fails(c.Close(ctx), client.ErrOutcomeUnknown)
	r.fails(tried.Wait(r.ctx), client.ErrOutcomeUnknown)
	r.fails(untried.Wait(r.ctx), client.ErrClosed)
}

package client_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/test/weirtest"
)

func (r *rig) request(c *client.Client, body string) *client.Call {
	r.Helper()
	call, err := c.Request(r.ctx, "ask", text(body))
	r.ok(err)
	r.Cleanup(call.Close)
	return call
}

func (r *rig) answers(call *client.Call, bodies ...string) {
	r.Helper()
	for _, want := range bodies {
		reply, err := call.Next(r.ctx)
		if r.ok(err); reply.Body != want {
			r.Fatalf("got the reply %v, want %s", reply.Body, want)
		}
	}
}

func TestEachReplyReachesItsRequest(t *testing.T) {
	r := newRig(t)
	callers, responder := []*client.Client{r.connect(), r.connect()}, r.connect()
	var calls []*client.Call
	for i := range 40 {
		calls = append(calls, r.request(callers[i%2], fmt.Sprint(i)))
	}
	_, err := responder.Listen(r.ctx, "ask", func(ctx context.Context, d *client.Delivery) error {
		if err := responder.Reply(ctx, d, text(d.Body.(string)+"a")); err != nil {
			return err
		}
		// JMS programs often correlate by the message id.
		return responder.Send(ctx, d.ReplyTo, client.Message{Body: d.Body.(string) + "b", CorrelationID: d.ID})
	}, nil)
	r.ok(err)
	for i := len(calls) - 1; i >= 0; i-- {
		r.answers(calls[i], fmt.Sprint(i, "a"), fmt.Sprint(i, "b"))
	}
}

func TestRequestsEnd(t *testing.T) {
	r := newRig(t)
	c := r.connect()
	_, err := c.Ask(r.ctx, "a.*", text("refused"))
	r.fails(err, client.ErrNotFound)
	r.fails(c.Reply(r.ctx, &client.Delivery{}, text("to nobody")), client.ErrRefused)
	ctx, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	_, err = c.Ask(ctx, "nobody", text("unanswered"))
	r.fails(err, context.DeadlineExceeded)

	abandoned, open := r.request(c, "abandoned"), r.request(c, "open")
	first, second := r.take(c, "ask"), r.take(c, "ask")
	if deadline, _ := r.ctx.Deadline(); first.ExpiresAt.UnixMilli() != deadline.UnixMilli() {
		t.Errorf("the request expires at %v, want %v", first.ExpiresAt, deadline)
	}
	abandoned.Close()
	_, err = abandoned.Next(r.ctx)
	r.fails(err, client.ErrClosed)
	r.ok(c.Reply(r.ctx, first, text("late")))
	r.ok(c.Reply(r.ctx, second, text("in time")))
	r.answers(open, "in time")
	r.ok(c.Close(r.ctx))
	r.holds(r.connect(), "weir.replies")
}

func TestOpenRequestOutlastsCutsAndAKill(t *testing.T) {
	t.Parallel()
	s := weirtest.Start(t)
	r := rigFor(t, s.Addr, s.HTTP)
	caller, responder := r.connect(), r.connectDirectly()
	call := r.request(caller, "hello")
	request := r.take(responder, "ask")
	for range 3 { // by then the caller has given credit ahead
		r.ok(responder.Reply(r.ctx, request, text("before")))
		r.answers(call, "before")
	}
	r.until("the acceptances", func() bool {
		stats, _ := caller.Stats(r.ctx, "weir.replies")
		return stats.InFlight == 0
	})
	r.relay.dropRequests()
	r.ok(responder.Reply(r.ctx, request, text("delivered twice")))
	r.answers(call, "delivered twice")
	r.relay.outage()
	r.ok(responder.Reply(r.ctx, request, text("during")))
	s.Kill()
	s.Restart()
	r.ok(responder.Reply(r.ctx, request, text("after")))
	r.relay.restore()
	r.answers(call, "during", "after")
}

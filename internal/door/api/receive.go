package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
)

const (
	eventsType = "text/event-stream"
	// keepAlive is how often a quiet stream writes, so that proxies keep it open.
	keepAlive = 15 * time.Second
)

func (a *API) addReceiving() {
	receive := operation("receive", "POST "+destinationPath+"/receive", "Wait for messages, and lease them")
	route(a, writing[schema.Messages](a, receive, jsonType), a.receive)
	events := operation("stream", "GET "+destinationPath+"/events", "Lease messages as server-sent events")
	events.Description = "The event ready names the receiver. Each unnamed event is a Message, to be settled by its lease. The event end is a Problem."
	route(a, writing[schema.Message](a, events, eventsType), a.stream)
	route(a, reading[schema.Settle](a, operation("settle", "POST /v1/settle", "Settle or extend leases")), a.settle)
	route(a, operation("delete-receiver", "DELETE /v1/receivers/{name}", "Close a receiver, and release what it holds"), a.deleteReceiver)
	route(a, operation("listen", "POST /v1/listen", "Wait until one of several destinations has a message"), listen)
}

type receiveInput struct {
	Named
	Body *schema.Receive
}

func (a *API) receive(ctx context.Context, s *broker.Session, in *receiveInput) (*huma.StreamResponse, error) {
	request := cmp.Or(in.Body, &schema.Receive{})
	wait, badWait := waitOf(request.Wait)
	length, badLease := leaseOf(request.Lease)
	if err := cmp.Or(badWait, badLease); err != nil {
		return nil, err
	}
	rc, err := a.enterReceiver(ctx, s, source{resolveTarget(s, in.Destination, request.Subscription), request.Where}, request.Receiver)
	if err != nil {
		return nil, err
	}
	got, err := rc.collect(ctx, max(request.Count, 1), wait)
	if err != nil {
		rc.leave()
		return nil, err
	}
	return byHand(func() {
		defer rc.leave()
		_ = rc.hand(got, length, func(messages []shown) error { // a client that has gone cannot be told
			return exchangeOf(ctx).writeJSON(func(dst []byte) []byte { return appendMessages(dst, messages, "", request.Exact) })
		})
	}), nil
}

func (a *API) deleteReceiver(_ context.Context, _ *broker.Session, in *struct {
	Name string `path:"name" doc:"One that does not exist is no error."`
}) (*struct{}, error) {
	if rc := a.receivers.named(in.Name); rc != nil {
		rc.close()
	}
	return &struct{}{}, nil
}

type streamInput struct {
	Named
	Subscription string        `query:"subscription" doc:"A topic's durable subscription, which is made if need be."`
	Where        string        `query:"where"`
	Count        int           `query:"count" default:"10" minimum:"1" maximum:"10000" doc:"How many messages may be unsettled at once."`
	Lease        durationParam `query:"lease" doc:"30s by default, and at most 12h."`
	Exact        bool          `query:"exact" doc:"Give text bodies as strings, even those that are JSON."`
}

func (a *API) stream(ctx context.Context, s *broker.Session, in *streamInput) (*huma.StreamResponse, error) {
	x := exchangeOf(ctx)
	if x.r.Method == http.MethodHead {
		return nil, hinted(invalid("a stream would lease messages that HEAD cannot show"), "Use GET.")
	}
	length, err := leaseOf(in.Lease.value)
	if err != nil {
		return nil, err
	}
	rc, err := a.enterReceiver(ctx, s, source{resolveTarget(s, in.Destination, in.Subscription), in.Where}, "events-"+rand.Text())
	if err != nil {
		return nil, err
	}
	return byHand(func() {
		defer rc.endStream()
		x.w.Header().Set("Content-Type", eventsType)
		err := x.write(fmt.Appendf(nil, "event: ready\ndata: {\"receiver\":%q}\n\n", rc.name))
		if err == nil {
			rc.consumer.SetWindow(in.Count)
			err = rc.pump(ctx, x, length, in.Exact)
		}
		reason, _ := json.Marshal(problemOf(err))                         // a Problem always has a form
		_ = x.write(fmt.Appendf(nil, "event: end\ndata: %s\n\n", reason)) // most often the client has gone
	}), nil
}

// pump writes deliveries as events, until it fails.
func (rc *receiver) pump(ctx context.Context, x *exchange, length time.Duration, exact bool) error {
	quiet := time.NewTicker(keepAlive)
	defer quiet.Stop()
	writeEvents := func(messages []shown) (err error) {
		withBuffer(func(data []byte) []byte {
			for i := range messages {
				data = append(appendMessage(append(data, "data: "...), &messages[i], exact), "\n\n"...)
			}
			err = x.write(data)
			return data
		})
		return err
	}
	for {
		woken, err := rc.await(ctx, quiet.C)
		if err == nil && !woken {
			err = x.write([]byte(":\n\n"))
		}
		if err != nil {
			return err
		}
		n := rc.inbox.take()
		if n.ended != nil {
			return n.ended
		}
		if len(n.deliveries) > 0 {
			if err := rc.hand(n.deliveries, length, writeEvents); err != nil {
				return err
			}
			rc.session.Written(n.size)
		}
	}
}

// endStream lets the leases run on, since the client may still be working on those messages.
func (rc *receiver) endStream() {
	rc.consumer.SetWindow(0)
	rc.giveBack(rc.inbox.take().deliveries)
	rc.mu.Lock()
	rc.kept = false
	rc.mu.Unlock()
	rc.leave()
}

func listen(ctx context.Context, s *broker.Session, in *struct{ Body schema.Listen }) (*answer[schema.Heard], error) {
	wait, err := waitOf(in.Body.Wait)
	if err != nil {
		return nil, err
	}
	if len(in.Body.Targets) == 0 {
		return nil, invalid("targets is empty")
	}
	targets := make([]broker.Target, len(in.Body.Targets))
	for i, t := range in.Body.Targets {
		targets[i] = resolveTarget(s, t.Destination, t.Subscription)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	ready, err := s.Listen(ctx, targets)
	if errors.Is(err, context.DeadlineExceeded) {
		return answerWith(schema.Heard{Index: -1}), nil
	}
	if err != nil {
		return nil, err
	}
	return answerWith(schema.Heard{
		Ready: &schema.Target{Destination: ready.Destination.String(), Subscription: ready.Subscription}, Index: slices.Index(targets, ready),
	}), nil
}

package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
)

func (a *API) addBrowsing() {
	waiting := operation("browse", "GET "+destinationPath+"/messages", "List messages in the order of delivery, and change nothing")
	route(a, writing[schema.Messages](a, waiting, jsonType), browse)
	delayed := operation("browse-delayed", "GET "+destinationPath+"/delayed", "List delayed and scheduled messages by due time")
	route(a, writing[schema.Messages](a, delayed, jsonType), browseDelayed)
}

// Browsing chooses a page of messages.
type Browsing struct {
	Named
	Where  string    `query:"where"`
	IDs    []string  `query:"ids" maxItems:"10000" doc:"Joined by commas."`
	Since  time.Time `query:"since" doc:"Enqueued at or after."`
	Until  time.Time `query:"until" doc:"Enqueued before."`
	Limit  int       `query:"limit" default:"100" minimum:"1" maximum:"10000" doc:"A page also ends after about 4 MiB."`
	Cursor string    `query:"cursor" doc:"The next of the page before."`
	Exact  bool      `query:"exact" doc:"Give text bodies as strings, even those that are JSON."`
}

func (in *Browsing) selection(s *broker.Session, subscription string) (broker.Selection, error) {
	return selectionOf(s, in.Destination, &schema.Repair{Subscription: subscription, Where: in.Where, IDs: in.IDs, Since: in.Since, Until: in.Until})
}

func selectionOf(s *broker.Session, destination string, r *schema.Repair) (broker.Selection, error) {
	sel := broker.Selection{Target: resolveTarget(s, destination, r.Subscription), Where: r.Where, Since: r.Since, Until: r.Until}
	for _, text := range r.IDs {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return sel, invalid("%.40q is not a message's id, which is a decimal number", text)
		}
		sel.IDs = append(sel.IDs, id)
	}
	return sel, nil
}

// page gathers messages. It has a next only once it has seen one that does not fit.
type page struct {
	*Browsing
	messages   []shown
	size       int
	last, next string
}

func (p *page) add(m shown, cursor string) bool {
	if len(p.messages) == p.Limit || p.size >= pageBytes {
		p.next = p.last
		return false
	}
	p.messages, p.size, p.last = append(p.messages, m), p.size+m.Size(), cursor
	return true
}

func (p *page) response(ctx context.Context) *huma.StreamResponse {
	return byHand(func() {
		_ = exchangeOf(ctx).writeJSON(func(dst []byte) []byte { // a client that has gone cannot be told
			return appendMessages(dst, p.messages, p.next, p.Exact)
		})
	})
}

type browseInput struct {
	Browsing
	Subscription string `query:"subscription" doc:"Needed for a topic."`
}

func browse(ctx context.Context, s *broker.Session, in *browseInput) (*huma.StreamResponse, error) {
	sel, err := in.selection(s, in.Subscription)
	if err != nil {
		return nil, err
	}
	p := page{Browsing: &in.Browsing}
	err = s.Browse(ctx, sel, in.Cursor, func(w broker.Waiting) bool {
		m := shown{Message: w.Message, attempts: w.Attempts, state: "ready"}
		if w.InFlight {
			m.state = "in_flight"
		} else if !w.RetryAt.IsZero() {
			m.state, m.due = "delayed", w.RetryAt
		}
		return p.add(m, w.Cursor)
	})
	return p.response(ctx), err
}

func browseDelayed(ctx context.Context, s *broker.Session, in *Browsing) (*huma.StreamResponse, error) {
	sel, err := in.selection(s, "")
	if err != nil {
		return nil, err
	}
	chosen, err := delayedMatcher(s, sel)
	if err != nil {
		return nil, err
	}
	var afterDue int64
	var afterID uint64
	if _, err := fmt.Sscanf(in.Cursor, "%d-%d", &afterDue, &afterID); err != nil && in.Cursor != "" {
		return nil, invalid("%.40q is not a cursor that browsing gave", in.Cursor)
	}
	p := page{Browsing: in}
	err = s.DelayedFrom(time.UnixMilli(afterDue), func(d broker.Delayed) bool {
		due := d.Due.UnixMilli()
		if due == afterDue && d.Message.ID <= afterID || !chosen(d) {
			return ctx.Err() == nil
		}
		return p.add(shown{Message: d.Message, state: "delayed", due: d.Due, repeats: d.Repeats}, fmt.Sprintf("%d-%d", due, d.Message.ID))
	})
	return p.response(ctx), err
}

func delayedMatcher(s *broker.Session, sel broker.Selection) (func(broker.Delayed) bool, error) {
	if sel.Subscription != "" {
		return nil, invalid("a delayed message belongs to its topic, and to no subscription yet")
	}
	if !s.Exists(sel.Destination) {
		return nil, missing(sel.Destination)
	}
	matches, err := sel.Matcher()
	return func(d broker.Delayed) bool { return d.Message.Destination == sel.Destination && matches(d.Message, 0) }, err
}

func missing(what fmt.Stringer) error {
	return problem(http.StatusNotFound, "%.1100v does not exist", what)
}

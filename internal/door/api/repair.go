package api

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

const (
	linesType        = "application/x-ndjson"
	progressInterval = 100 * time.Millisecond
)

// repairFunc is the shape of Session.Move. to is zero if the request names none.
type repairFunc func(s *broker.Session, ctx context.Context, r broker.Repair, to message.Destination) (broker.Repaired, error)

func (a *API) addRepairs() {
	a.addRepair("retry", "Send dead letters back where they came from", inPlace((*broker.Session).Retry))
	a.addRepair("move", "Move messages to another destination", move)
	a.addRepair("purge", "Remove messages, which stay in the history", inPlace((*broker.Session).Purge))
	a.addRepair("replay", "Send retained messages again", (*broker.Session).Replay)
	a.addRepair("cancel", "Cancel delayed and scheduled messages", inPlace(cancelDelayed))
}

func move(s *broker.Session, ctx context.Context, r broker.Repair, to message.Destination) (broker.Repaired, error) { //nolint:revive // it is a repairFunc
	if to.IsZero() {
		return broker.Repaired{}, invalid("a move needs to, the destination of the messages")
	}
	return s.Move(ctx, r, to)
}

// inPlace adapts a repair that has nowhere to send messages.
func inPlace(repair func(*broker.Session, context.Context, broker.Repair) (broker.Repaired, error)) repairFunc {
	return func(s *broker.Session, ctx context.Context, r broker.Repair, to message.Destination) (broker.Repaired, error) {
		if !to.IsZero() {
			return broker.Repaired{}, invalid("only move and replay take to")
		}
		return repair(s, ctx, r)
	}
}

type repairInput struct {
	Named
	Body *schema.Repair
}

func (a *API) addRepair(name, summary string, repair repairFunc) {
	op := writing[schema.Repaired](a, operation(name, "POST "+destinationPath+"/"+name, summary), jsonType, linesType)
	route(a, op, func(ctx context.Context, s *broker.Session, in *repairInput) (*huma.StreamResponse, error) {
		request := cmp.Or(in.Body, &schema.Repair{})
		sel, err := selectionOf(s, in.Destination, request)
		if err != nil {
			return nil, err
		}
		var to message.Destination
		if request.To != "" {
			to = resolve(s, request.To)
		}
		r, out := broker.Repair{Selection: sel, Limit: request.Limit, DryRun: request.DryRun}, report{exchange: exchangeOf(ctx), mediaType: jsonType}
		if request.Progress {
			r.Progress, out.mediaType = out.progress, linesType
		}
		result, err := repair(s, ctx, r, to)
		if err != nil && out.last.IsZero() {
			return nil, err
		}
		return byHand(func() { out.line(result, err == nil, err) }), nil
	})
}

// report writes a repair's results. Until the first, a failure is an ordinary problem.
type report struct {
	*exchange
	mediaType string
	last      time.Time
}

func (r *report) progress(result broker.Repaired) {
	if time.Since(r.last) >= progressInterval {
		r.line(result, false, nil)
	}
}

func (r *report) line(result broker.Repaired, done bool, failure error) {
	line := schema.Repaired{Count: result.Count, InFlight: result.InFlight, Refused: result.Refused, Refusal: result.Refusal, Done: done}
	if failure != nil {
		line.Error = problemOf(failure)
	}
	r.w.Header().Set("Content-Type", r.mediaType)
	data, _ := json.Marshal(line)   // it always has a form
	_ = r.write(append(data, '\n')) // a client that has gone ends the repair through its context
	r.last = time.Now()
}

func cancelDelayed(s *broker.Session, ctx context.Context, r broker.Repair) (result broker.Repaired, err error) { //nolint:revive // it has the shape of a method of Session
	matches, err := delayedMatcher(s, r.Selection)
	if err != nil {
		return result, err
	}
	chosen := 0
	choose := func(d broker.Delayed) bool {
		if ctx.Err() != nil || r.Limit != 0 && chosen == r.Limit || !matches(d) {
			return false
		}
		chosen++
		return true
	}
	if r.DryRun {
		err = s.Delayed(func(d broker.Delayed) bool { return choose(d) || ctx.Err() == nil })
		return broker.Repaired{Count: chosen}, err
	}
	// No progress is written, since a slow client would hold up every delay that falls due.
	result.Count, err = s.CancelDelayed(choose)
	return result, err
}

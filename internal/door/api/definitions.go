package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/units"
)

func (a *API) addDefinitions() {
	route(a, operation("export", "GET /v1/definitions", "Export destinations, settings and subscriptions"), export)
	route(a, operation("apply", "POST /v1/definitions", "Apply definitions, all or none"), apply)
	route(a, operation("delete", "DELETE "+destinationPath, "Delete a subscription, a destination, or all that a pattern matches"), a.remove)
}

func settingsOut(s broker.Settings) schema.Settings {
	return schema.Settings{
		MaxAttempts: s.MaxAttempts, RetryDelay: (*units.Duration)(s.RetryDelay), RetryBackoff: s.RetryBackoff,
		MaxRetryDelay: (*units.Duration)(s.MaxRetryDelay), DeadLetter: s.DeadLetter, Retention: (*units.Duration)(s.Retention),
	}
}

func settingsIn(s schema.Settings) broker.Settings {
	return broker.Settings{
		MaxAttempts: s.MaxAttempts, RetryDelay: (*time.Duration)(s.RetryDelay), RetryBackoff: s.RetryBackoff,
		MaxRetryDelay: (*time.Duration)(s.MaxRetryDelay), DeadLetter: s.DeadLetter, Retention: (*time.Duration)(s.Retention),
	}
}

func export(_ context.Context, s *broker.Session, _ *struct{}) (*answer[schema.Definitions], error) {
	var all schema.Definitions
	for _, d := range s.Definitions() {
		out := schema.Definition{Name: d.Destination.Name, Settings: settingsOut(d.Settings)}
		for _, sub := range d.Subscriptions {
			out.Subscriptions = append(out.Subscriptions, schema.Subscription(sub))
		}
		if d.Destination.Kind == message.Topic {
			all.Topics = append(all.Topics, out)
		} else {
			all.Queues = append(all.Queues, out)
		}
	}
	return answerWith(all), nil
}

type applyInput struct {
	DryRun bool `query:"dry_run" doc:"Only list the differences."`
	Body   schema.Definitions
}

func apply(_ context.Context, s *broker.Session, in *applyInput) (*answer[schema.Applied], error) {
	queues, err := definitionsIn(in.Body.Queues, message.Queue, "body.queues")
	if err != nil {
		return nil, err
	}
	topics, err := definitionsIn(in.Body.Topics, message.Topic, "body.topics")
	if err != nil {
		return nil, err
	}
	changes, err := s.Apply(append(queues, topics...), in.DryRun)
	applied := schema.Applied{Changes: make([]schema.Change, len(changes))}
	for i, c := range changes {
		applied.Changes[i] = schema.Change{Destination: c.Destination.String(), Subscription: c.Subscription, Created: c.Created, Fields: fieldChanges(c)}
	}
	return answerWith(applied), err
}

// definitionsIn checks each definition by itself, so that a mistake has a location.
func definitionsIn(list []schema.Definition, kind message.Kind, location string) ([]broker.Definition, error) {
	definitions, seen := make([]broker.Definition, len(list)), map[message.Destination]bool{}
	for i, in := range list {
		d := broker.Definition{Destination: message.ParseDestination(in.Name, kind), Settings: settingsIn(in.Settings)}
		for j, sub := range in.Subscriptions {
			if err := broker.SubscriptionDefinition(sub).Check(); err != nil {
				return nil, located(err, "%s[%d].subscriptions[%d]", location, i, j)
			}
			d.Subscriptions = append(d.Subscriptions, broker.SubscriptionDefinition(sub))
		}
		err := d.Check()
		if d.Destination.Kind != kind {
			err = invalid("%v is not a %s", d.Destination, kindOf(message.Destination{Kind: kind}))
		} else if seen[d.Destination] {
			err = invalid("%v is defined twice", d.Destination)
		}
		if err != nil {
			return nil, located(err, "%s[%d]", location, i)
		}
		definitions[i], seen[d.Destination] = d, true
	}
	return definitions, nil
}

func fieldChanges(c broker.Change) []schema.FieldChange {
	before, after := settingsOut(c.Before), settingsOut(c.After)
	return slices.DeleteFunc([]schema.FieldChange{
		fieldChange("max_attempts", before.MaxAttempts, after.MaxAttempts),
		fieldChange("retry_delay", before.RetryDelay, after.RetryDelay),
		fieldChange("retry_backoff", before.RetryBackoff, after.RetryBackoff),
		fieldChange("max_retry_delay", before.MaxRetryDelay, after.MaxRetryDelay),
		fieldChange("dead_letter", &before.DeadLetter, &after.DeadLetter),
		fieldChange("retention", before.Retention, after.Retention),
		fieldChange("where", &c.WhereBefore, &c.WhereAfter),
	}, func(f schema.FieldChange) bool { return f.Before == f.After })
}

func fieldChange[T any](name string, before, after *T) schema.FieldChange {
	text := func(value *T) string {
		if value == nil {
			return ""
		}
		return fmt.Sprint(*value)
	}
	return schema.FieldChange{Name: name, Before: text(before), After: text(after)}
}

type deleteInput struct {
	Targeted
	DryRun bool `query:"dry_run" doc:"Only count."`
}

func (a *API) remove(_ context.Context, s *broker.Session, in *deleteInput) (*answer[schema.Deleted], error) {
	target := resolveTarget(s, in.Destination, in.Subscription)
	doomed := doomedBy(s, target)
	if len(doomed) == 0 {
		return nil, missing(target.Destination)
	}
	deleted := schema.Deleted{Subscription: target.Subscription}
	for _, t := range doomed {
		stats, err := statsOf(s, t)
		if err != nil && !t.Destination.IsPattern() { // a pattern can have subscriptions, but has no statistics
			return nil, err
		}
		deleted.Destinations = append(deleted.Destinations, t.Destination.String())
		deleted.Messages += stats.Ready + stats.InFlight + stats.Delayed
	}
	if in.DryRun {
		return answerWith(deleted), nil
	}
	a.closeIdleReceivers(doomed)
	return answerWith(deleted), broker.Await(func(done broker.Done) error {
		if target.Subscription == "" {
			return s.DeleteDestination(target.Destination, done)
		}
		name, err := s.SubscriptionOf(target)
		if err != nil {
			return err
		}
		return s.Unsubscribe(name, done)
	})
}

func doomedBy(s *broker.Session, target broker.Target) (doomed []broker.Target) {
	if target.Subscription != "" {
		return []broker.Target{target}
	}
	parts := target.Destination.Parts()
	for _, name := range s.Destinations() {
		if slices.ContainsFunc(parts, func(part message.Destination) bool { return part.Matches(name) }) {
			doomed = append(doomed, broker.Target{Destination: name})
		}
	}
	return doomed
}

// closeIdleReceivers keeps a client that went without a word from holding up a deletion.
func (a *API) closeIdleReceivers(doomed []broker.Target) {
	for _, rc := range a.receivers.all() {
		if slices.Contains(doomed, rc.from.Target) || slices.Contains(doomed, broker.Target{Destination: rc.from.Destination}) {
			rc.mu.Lock()
			rc.closeIfIdle(0)
			rc.mu.Unlock()
		}
	}
}

package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

func (a *API) addStatistics() {
	route(a, operation("list-destinations", "GET /v1/destinations", "List destinations with their statistics"), listDestinations)
	route(a, operation("stats", "GET "+destinationPath, "Describe a destination or a subscription"), describe)
	route(a, operation("list-connections", "GET /v1/connections", "List connections and their consumers"), a.listConnections)
	route(a, operation("close-connection", "DELETE /v1/connections/{id}", "Close a connection"), a.closeConnection)
	route(a, operation("overview", "GET /v1/overview", "Describe the broker as a whole"), a.overview)
}

type listInput struct {
	Kind   string `query:"kind" enum:"queue,topic,temp-queue,temp-topic"`
	Match  string `query:"match" doc:"A name or a pattern, such as orders.> or topic://prices.*"`
	Search string `query:"search" doc:"Text in the name, in any case."`
	Limit  int    `query:"limit" default:"1000" minimum:"1" maximum:"10000"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

func (in *listInput) admits(d message.Destination) bool {
	return (in.Kind == "" || in.Kind == kindOf(d)) && (in.Match == "" || message.ParseDestination(in.Match, d.Kind).Matches(d)) &&
		strings.Contains(strings.ToLower(d.Name), strings.ToLower(in.Search))
}

func kindOf(d message.Destination) string {
	return strings.TrimSuffix(message.Destination{Kind: d.Kind}.String(), "://")
}

func listDestinations(_ context.Context, s *broker.Session, in *listInput) (*answer[schema.Destinations], error) {
	names := slices.DeleteFunc(s.Destinations(), func(d message.Destination) bool { return !in.admits(d) })
	list := schema.Destinations{Destinations: []schema.Stats{}, Total: len(names)}
	after := message.ParseDestination(in.Cursor, 0)
	if in.Cursor != "" && after.IsZero() {
		return nil, invalid("%.80q is not a cursor that a list gave", in.Cursor)
	}
	names = slices.DeleteFunc(names, func(d message.Destination) bool {
		return cmp.Or(cmp.Compare(d.Name, after.Name), cmp.Compare(d.Kind, after.Kind)) <= 0
	})
	if len(names) > in.Limit {
		names, list.Next = names[:in.Limit], names[in.Limit-1].String()
	}
	err := eachStats(s, names, func(stats schema.Stats) { list.Destinations = append(list.Destinations, stats) })
	return answerWith(list), err
}

// eachStats passes over destinations that have been deleted meanwhile.
func eachStats(s *broker.Session, names []message.Destination, use func(schema.Stats)) error {
	for _, name := range names {
		stats, err := statsOf(s, broker.Target{Destination: name})
		if err == nil {
			use(stats)
		} else if !errors.Is(err, broker.ErrNotFound) {
			return err
		}
	}
	return nil
}

// Targeted is a destination, or one of its subscriptions.
type Targeted struct {
	Named
	Subscription string `query:"subscription"`
}

func describe(_ context.Context, s *broker.Session, in *Targeted) (*answer[schema.Stats], error) {
	stats, err := statsOf(s, resolveTarget(s, in.Destination, in.Subscription))
	return answerWith(stats), err
}

func statsOf(s *broker.Session, t broker.Target) (schema.Stats, error) {
	d, err := s.Stats(t.Destination)
	if err != nil {
		return schema.Stats{}, err
	}
	stats := schema.Stats{
		Destination: d.Destination.String(), Kind: kindOf(d.Destination), Name: d.Destination.Name, Backlog: backlogOf(d.Backlog), Settings: settingsOut(d.Settings),
	}
	stats.Totals.Enqueued = d.Enqueued
	for _, sub := range d.Subscriptions {
		if t.Subscription != "" && sub.Name == t.Subscription {
			stats.Subscription, stats.Backlog, stats.Subscriptions = sub.Name, backlogOf(sub.Backlog), nil
			return stats, nil
		}
		stats.Subscriptions = append(stats.Subscriptions, schema.SubscriptionStats{
			Name: sub.Name, Where: sub.Where, Durable: sub.Durable, Shared: sub.Shared, Backlog: backlogOf(sub.Backlog),
		})
	}
	if t.Subscription != "" {
		return stats, missing(t)
	}
	return stats, nil
}

func backlogOf(b broker.Backlog) schema.Backlog {
	backlog := schema.Backlog{
		Ready: b.Ready, InFlight: b.InFlight, Delayed: b.Delayed, Consumers: b.Consumers, ByType: b.ByType,
		Totals: schema.Totals{Done: b.Done, Expired: b.Expired, Dead: b.Dead, Removed: b.Removed, Discarded: b.Discarded},
	}
	if !b.Oldest.IsZero() {
		backlog.OldestAgeMS = max(time.Since(b.Oldest).Milliseconds(), 1)
	}
	return backlog
}

// connections leaves out the shared session, unless it has polls or leases to show.
func (a *API) connections(s *broker.Session) []broker.ConnectionStats {
	return slices.DeleteFunc(s.Connections(), func(c broker.ConnectionStats) bool { return c.Connection == a.sharedName && len(c.Consumers) == 0 })
}

func (a *API) listConnections(_ context.Context, s *broker.Session, _ *struct{}) (*answer[schema.Connections], error) {
	list := schema.Connections{Connections: []schema.Connection{}}
	for _, c := range a.connections(s) {
		consumers := make([]schema.Consumer, len(c.Consumers))
		for i, consumer := range c.Consumers {
			consumers[i] = schema.Consumer{
				Destination: consumer.Destination.String(), Subscription: consumer.Subscription, Where: consumer.Selector,
				Browser: consumer.Browser, Holding: consumer.Holding, Credit: consumer.Credit,
			}
		}
		list.Connections = append(list.Connections, schema.Connection{
			ID: c.Connection, ClientID: c.ClientID, User: c.User, Protocol: c.Protocol, Address: c.Address, Since: c.Since.UTC(),
			Sent: c.Sent, Received: c.Received, Transactions: c.Transactions, Stalled: c.Stalled, Consumers: consumers,
		})
	}
	return answerWith(list), nil
}

func (a *API) closeConnection(_ context.Context, s *broker.Session, in *struct {
	ID string `path:"id"`
}) (*struct{}, error) {
	if in.ID != a.sharedName {
		return &struct{}{}, s.Disconnect(in.ID)
	}
	// The shared session must last, so only its consumers go.
	closed := 0
	for _, rc := range a.receivers.all() {
		if rc.name == "" {
			rc.close()
			closed++
		}
	}
	if closed == 0 {
		return nil, problem(http.StatusNotFound, "there is no connection %q", in.ID)
	}
	return &struct{}{}, nil
}

func (a *API) overview(_ context.Context, s *broker.Session, _ *struct{}) (*answer[schema.Overview], error) {
	t := a.broker.Totals()
	return answerWith(schema.Overview{
		Name: a.broker.Name(), StartedAt: a.started.UTC().Truncate(time.Millisecond), Connections: len(a.connections(s)), Destinations: len(s.Destinations()),
		Prepared: t.Prepared, DiskFull: t.DiskFull, DiskFreeBytes: t.Free, DiskTotalBytes: t.Total, RetainedBytes: t.Retained,
		WindowBytes: t.WindowBytes, TransactionBytes: t.TransactionBytes,
	}), nil
}

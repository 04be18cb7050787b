package schema

import (
	"time"

	"github.com/weirmq/weir/internal/units"
)

// Repair chooses the messages to act on. Each field that is set narrows the choice.
type Repair struct {
	Subscription string    `json:"subscription,omitempty"`
	Where        string    `json:"where,omitempty" pattern:"\\S" patternDescription:"a rule, or left out to choose every message"`
	IDs          []string  `json:"ids,omitempty" minItems:"1" maxItems:"10000"`
	Since        time.Time `json:"since,omitzero" doc:"Enqueued at or after."`
	Until        time.Time `json:"until,omitzero" doc:"Enqueued before."`
	Limit        int       `json:"limit,omitempty" minimum:"0" doc:"The most messages to act on; 0 for all."`
	To           string    `json:"to,omitempty" doc:"Where a move, or a replay, sends them."`
	DryRun       bool      `json:"dry_run,omitempty" doc:"Only count."`
	Progress     bool      `json:"progress,omitempty" doc:"Answer with one result a line as the work goes on. The last has done or error."`
}

// Repaired counts what a repair did, or would do.
type Repaired struct {
	Count    int      `json:"count"`
	InFlight int      `json:"in_flight" doc:"Left alone, because a consumer or a transaction has them."`
	Refused  int      `json:"refused" doc:"Left alone, because they could not be sent."`
	Refusal  string   `json:"refusal,omitempty" doc:"Why the first was refused."`
	Done     bool     `json:"done"`
	Error    *Problem `json:"error,omitempty" doc:"Only among lines of progress: what cut the repair short."`
}

// Settings are a destination's or a pattern's. One that is left out comes from the
// most specific pattern that sets it, or else is the default.
type Settings struct {
	MaxAttempts   *int            `json:"max_attempts,omitempty" yaml:"max_attempts,omitempty"`
	RetryDelay    *units.Duration `json:"retry_delay,omitempty" yaml:"retry_delay,omitempty"`
	RetryBackoff  *float64        `json:"retry_backoff,omitempty" yaml:"retry_backoff,omitempty"`
	MaxRetryDelay *units.Duration `json:"max_retry_delay,omitempty" yaml:"max_retry_delay,omitempty"`
	DeadLetter    string          `json:"dead_letter,omitempty" yaml:"dead_letter,omitempty"`
	Retention     *units.Duration `json:"retention,omitempty" yaml:"retention,omitempty"`
}

// Definitions are applied whole or not at all, and remove nothing. A Fault in them
// has a location such as body.queues[2] or body.topics[0].subscriptions[1].
type Definitions struct {
	Queues []Definition `json:"queues,omitempty" yaml:"queues,omitempty"`
	Topics []Definition `json:"topics,omitempty" yaml:"topics,omitempty"`
}

// Definition makes a destination and replaces its settings.
type Definition struct {
	Name          string `json:"name" yaml:"name" doc:"A plain name, or a pattern such as orders.>"`
	Settings      `yaml:",inline"`
	Subscriptions []Subscription `json:"subscriptions,omitempty" yaml:"subscriptions,omitempty"`
}

// Subscription is a durable, shared subscription that belongs to its topic.
type Subscription struct {
	Name  string `json:"name" yaml:"name"`
	Where string `json:"where,omitempty" yaml:"where,omitempty"`
}

// Applied lists the differences that applying made, or would make.
type Applied struct {
	Changes []Change `json:"changes"`
}

// Change is a difference in one destination, pattern or subscription.
type Change struct {
	Destination  string        `json:"destination"`
	Subscription string        `json:"subscription,omitempty"`
	Created      bool          `json:"created"`
	Fields       []FieldChange `json:"fields,omitempty"`
}

// FieldChange is a setting, or a subscription's "where", as text. Empty means not set.
type FieldChange struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Deleted says what a deletion removed, or would remove.
type Deleted struct {
	Destinations []string `json:"destinations" doc:"By full name. For a subscription, its topic."`
	Subscription string   `json:"subscription,omitempty"`
	Messages     int64    `json:"messages" doc:"Those that were ready, in flight or delayed."`
}

// Backlog counts the messages of a queue, a subscription, or all of a topic's subscriptions.
type Backlog struct {
	Ready       int64            `json:"ready"`
	InFlight    int64            `json:"in_flight"`
	Delayed     int64            `json:"delayed" doc:"Waiting for their time, or for a retry."`
	Held        int64            `json:"held" doc:"Held by a pause."`
	Consumers   int              `json:"consumers"`
	OldestAgeMS int64            `json:"oldest_age_ms" doc:"0 if nothing waits."`
	ByType      map[string]int64 `json:"by_type" doc:"Waiting messages by type, with the empty name for none."`
	Totals      Totals           `json:"totals"`
}

// Totals count messages since the broker started.
type Totals struct {
	Enqueued  uint64 `json:"enqueued" doc:"Counted for destinations, not subscriptions."`
	Done      uint64 `json:"done"`
	Expired   uint64 `json:"expired"`
	Dead      uint64 `json:"dead"`
	Removed   uint64 `json:"removed"`
	Discarded uint64 `json:"discarded" doc:"Expired or dead, and gone because they were not persistent."`
}

// Stats describes a destination, or the one subscription that was asked for.
type Stats struct {
	Destination  string `json:"destination" example:"queue://orders"`
	Kind         string `json:"kind" enum:"queue,topic,temp-queue,temp-topic"`
	Name         string `json:"name"`
	Subscription string `json:"subscription,omitempty"`
	Backlog
	Settings      Settings            `json:"settings" doc:"Those in effect, patterns included."`
	Subscriptions []SubscriptionStats `json:"subscriptions,omitempty"`
}

// SubscriptionStats describes a subscription to a topic.
type SubscriptionStats struct {
	Name    string `json:"name" doc:"Empty for one that ends with its consumer."`
	Where   string `json:"where,omitempty"`
	Durable bool   `json:"durable"`
	Shared  bool   `json:"shared"`
	Backlog
}

// Destinations is a page of destinations, by name.
type Destinations struct {
	Destinations []Stats `json:"destinations"`
	Total        int     `json:"total" doc:"How many pass the filters, on all pages."`
	Next         string  `json:"next,omitempty" doc:"The cursor of the next page; absent on the last."`
}

// Connections lists every connection, oldest first.
type Connections struct {
	Connections []Connection `json:"connections"`
}

// Connection describes a client.
type Connection struct {
	ID           string     `json:"id"`
	ClientID     string     `json:"client_id,omitempty"`
	User         string     `json:"user,omitempty"`
	Protocol     string     `json:"protocol"`
	Address      string     `json:"address,omitempty"`
	Since        time.Time  `json:"since"`
	Sent         uint64     `json:"sent"`
	Received     uint64     `json:"received"`
	Transactions int        `json:"transactions"`
	Stalled      bool       `json:"stalled" doc:"It is not reading what it has been sent."`
	Consumers    []Consumer `json:"consumers"`
}

// Consumer describes one of a connection's consumers.
type Consumer struct {
	Destination  string `json:"destination"`
	Subscription string `json:"subscription,omitempty"`
	Where        string `json:"where,omitempty"`
	Browser      bool   `json:"browser"`
	Holding      int    `json:"holding" doc:"Messages that it has not settled."`
	Credit       int    `json:"credit" doc:"How many more it would take."`
}

// Overview describes the broker as a whole.
type Overview struct {
	Name             string    `json:"name"`
	StartedAt        time.Time `json:"started_at"`
	Connections      int       `json:"connections"`
	Destinations     int       `json:"destinations"`
	Prepared         int       `json:"prepared" doc:"Distributed transactions that wait for their manager."`
	DiskFull         bool      `json:"disk_full" doc:"Sends are being refused for lack of space."`
	DiskFreeBytes    int64     `json:"disk_free_bytes"`
	DiskTotalBytes   int64     `json:"disk_total_bytes"`
	RetainedBytes    int64     `json:"retained_bytes"`
	WindowBytes      int       `json:"window_bytes"`
	TransactionBytes int       `json:"transaction_bytes"`
}

// Version says what the server was built from.
type Version struct {
	Version string `json:"version"`
	Go      string `json:"go"`
}

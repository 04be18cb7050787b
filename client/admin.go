package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Backlog counts the messages of a destination or a subscription.
type Backlog struct {
	Ready    int64 `json:"ready"`
	InFlight int64 `json:"in_flight"`
	// Delayed messages wait for their time or for a retry, and Held ones for a pause to end.
	Delayed   int64 `json:"delayed"`
	Held      int64 `json:"held"`
	Consumers int   `json:"consumers"`
	// OldestAgeMS is the longest wait, in milliseconds.
	OldestAgeMS int64 `json:"oldest_age_ms"`
	// ByType counts the waiting messages by their Type.
	ByType map[string]int64 `json:"by_type"`
}

// Stats describes a destination. A topic's Backlog is that of all its subscriptions.
type Stats struct {
	Backlog
	Subscriptions []SubscriptionStats `json:"subscriptions"`
}

// SubscriptionStats describes a subscription to a topic.
type SubscriptionStats struct {
	Name string `json:"name"`
	Backlog
}

// Stats reads a destination's figures, and consumes nothing.
func (c *Client) Stats(ctx context.Context, destination string) (stats Stats, err error) {
	err = c.call(ctx, http.MethodGet, pathOf(destination), nil, &stats)
	return stats, err
}

// Waiting is a message that Browse found.
type Waiting struct {
	// ID is the one that a Delivery of it has, if its sender gave it one.
	ID   string `json:"message_id"`
	Type string `json:"type"`
	// Kind is text, bytes, map, stream, object or none. Body has bytes and objects in base64.
	Kind       string          `json:"kind"`
	Body       json.RawMessage `json:"body"`
	Properties json.RawMessage `json:"properties"`
	// State is ready, in_flight or delayed.
	State      string    `json:"state"`
	Attempts   int       `json:"attempts"`
	EnqueuedAt time.Time `json:"enqueued_at"`
}

// Browse lists a queue's messages that match selector, or all if that is empty,
// in the order of delivery. It consumes nothing, and ends after an error.
func (c *Client) Browse(ctx context.Context, queue, selector string) iter.Seq2[Waiting, error] {
	return func(yield func(Waiting, error) bool) {
		for query := (url.Values{"where": {selector}, "exact": {"true"}}); ; {
			var page struct {
				Messages []Waiting `json:"messages"`
				Next     string    `json:"next"`
			}
			if err := c.call(ctx, http.MethodGet, pathOf(queue)+"/messages?"+query.Encode(), nil, &page); err != nil {
				yield(Waiting{}, err)
				return
			}
			for _, m := range page.Messages {
				if !yield(m, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			query.Set("cursor", page.Next)
		}
	}
}

// Settings are a destination's own. A zero field is left to the broker's patterns and defaults.
type Settings struct {
	// MaxAttempts is how many failed deliveries dead-letter a message, to the queue DeadLetter.
	MaxAttempts int
	DeadLetter  string
	// RetryDelay follows the first failure. Each further one multiplies it by RetryBackoff, up to MaxRetryDelay.
	RetryDelay    time.Duration
	RetryBackoff  float64
	MaxRetryDelay time.Duration
	// Retention is how long consumed messages are kept.
	Retention time.Duration
}

// Ensure makes a destination if there is none. Settings that are not nil replace all its own.
func (c *Client) Ensure(ctx context.Context, destination string, settings *Settings) error {
	if settings == nil {
		if _, err := c.Stats(ctx, destination); !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	list, name := "queues", strings.TrimPrefix(destination, "queue://")
	if topic, ok := strings.CutPrefix(destination, "topic://"); ok {
		list, name = "topics", topic
	}
	s := cmp.Or(settings, &Settings{})
	definition := struct {
		Name          string  `json:"name"`
		MaxAttempts   int     `json:"max_attempts,omitzero"`
		DeadLetter    string  `json:"dead_letter,omitzero"`
		RetryDelay    length  `json:"retry_delay,omitzero"`
		RetryBackoff  float64 `json:"retry_backoff,omitzero"`
		MaxRetryDelay length  `json:"max_retry_delay,omitzero"`
		Retention     length  `json:"retention,omitzero"`
	}{name, s.MaxAttempts, s.DeadLetter, length(s.RetryDelay), s.RetryBackoff, length(s.MaxRetryDelay), length(s.Retention)}
	return c.call(ctx, http.MethodPost, "/v1/definitions", map[string]any{list: []any{definition}}, nil)
}

// length is a time.Duration as the API writes it.
type length time.Duration

func (l length) MarshalText() ([]byte, error) { return []byte(time.Duration(l).String()), nil }

// Delete removes a destination and its messages. It is refused while anyone listens there.
func (c *Client) Delete(ctx context.Context, destination string) error {
	return c.call(ctx, http.MethodDelete, pathOf(destination), nil, nil)
}

// Unsubscribe removes a durable subscription and its messages. The name is the one that
// Stats lists: "CLIENTID:NAME" for a subscription that is not shared.
func (c *Client) Unsubscribe(ctx context.Context, topic, name string) error {
	if name == "" {
		return refuse("Unsubscribe needs the name of a subscription")
	}
	return c.call(ctx, http.MethodDelete, pathOf(topicAddress(topic))+"?subscription="+url.QueryEscape(name), nil, nil)
}

// pathOf spells out a plain name, which the API would take for a topic if there were no such queue.
func pathOf(destination string) string {
	return "/v1/destinations/" + url.PathEscape(queueAddress(destination))
}

// call makes one request of the HTTP API. input and output may be nil.
func (c *Client) call(ctx context.Context, method, path string, input, output any) error {
	if c.options.API == "" {
		return refuse("set Options.API to the broker's HTTP address, such as http://127.0.0.1:8161")
	} else if err := cmp.Or(context.Cause(c.life), context.Cause(ctx)); err != nil {
		return err
	}
	var body bytes.Buffer
	if input != nil {
		if err := json.NewEncoder(&body).Encode(input); err != nil {
			return refuse("%v", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.options.API, "/")+path, &body)
	if err != nil {
		return refuse("Options.API: %v", err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.options.User != "" {
		request.SetBasicAuth(c.options.User, c.options.Password)
	}
	if err = c.exchange(request, output); err != nil && method != http.MethodGet && !errors.Is(err, ErrRefused) {
		return unknown(err)
	}
	return err
}

func (c *Client) exchange(request *http.Request, output any) error {
	response, err := c.web.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	answer := json.NewDecoder(response.Body)
	if response.StatusCode == http.StatusOK {
		return answer.Decode(&output)
	}
	var problem struct{ Code, Detail string }
	_ = answer.Decode(&problem) // a proxy's answer has only its status to give
	switch problem.Code {
	case "not_found":
		return fmt.Errorf("%w: %s", ErrNotFound, problem.Detail)
	case "", "internal", "outcome_unknown":
		return fmt.Errorf("the API answered %s", cmp.Or(problem.Detail, response.Status))
	}
	return refuse("%s", problem.Detail)
}

// Package schema holds the requests and responses of the HTTP API.
//
// {d} stands for /v1/destinations/{destination}, which Path builds. A destination is
// written queue://orders, /queue/orders, topic://prices, /topic/prices, or as a bare
// name: the queue, or the topic if only that exists.
//
//	POST   {d}/messages          any bytes, headers in the query -> Sent
//	POST   {d}/send              Outgoing -> Sent
//	POST   {d}/batch             Batch    -> SentBatch
//	POST   {d}/request           Request  -> Message, or 504 if no reply came
//	POST   {d}/receive           Receive  -> Messages, empty if none came
//	GET    {d}/events            ?subscription &where &count &lease &exact -> server-sent events
//	POST   /v1/settle            Settle   -> Settled
//	DELETE /v1/receivers/{name}  releases what the receiver holds -> 204
//	POST   /v1/listen            Listen   -> Heard
//	GET    {d}/messages          ?subscription &where &ids &since &until &limit &cursor &exact -> Messages
//	GET    {d}/delayed           the same, without subscription -> Messages
//	POST   {d}/retry             Repair   -> Repaired
//	POST   {d}/move              the same, with to
//	POST   {d}/purge             the same
//	POST   {d}/replay            the same, with or without to
//	POST   {d}/cancel            the same, of delayed messages
//	GET    /v1/destinations      ?kind &match &search &limit &cursor -> Destinations
//	GET    {d}                   ?subscription -> Stats
//	DELETE {d}                   ?subscription &dry_run -> Deleted
//	GET    /v1/definitions       -> Definitions
//	POST   /v1/definitions       Definitions, ?dry_run -> Applied
//	GET    /v1/connections       -> Connections
//	DELETE /v1/connections/{id}  -> 204
//	GET    /v1/overview          -> Overview
//	GET    /v1/version           -> Version
//	GET    /healthz, /readyz, /metrics, /openapi.json
//
// The three sends take the header Idempotency-Key. Every failure is a Problem.
// Ids are decimal strings, times are RFC 3339 in UTC, and lengths of time are
// written as 500ms, 2h30m or 30d.
package schema

import (
	"net/url"
	"time"
)

// The limits on a request. One that passes a limit is refused whole.
const (
	// MaxSendBytes leaves room for the largest message in base64.
	MaxSendBytes = 144 << 20
	// MaxRequestBytes bounds every request but a send.
	MaxRequestBytes = 8 << 20
	// MaxCount bounds the messages of a batch, a receive, a settlement or a page.
	MaxCount = 10_000
	MaxWait  = 5 * time.Minute
	MaxLease = 12 * time.Hour
)

// The defaults of a receive.
const (
	DefaultWait  = 5 * time.Second
	DefaultLease = 30 * time.Second
	// ReceiverIdle is how long a named receiver lasts with no poll and no lease.
	ReceiverIdle = time.Minute
)

// IdempotencyKey is the header that makes a send safe to repeat: the same request
// with the same key sends nothing more, and returns the same ids.
const IdempotencyKey = "Idempotency-Key"

// Path returns the escaped path of a destination, to which "/send" and the like are added.
func Path(destination string) string {
	if escaped, special := map[string]string{".": "%2E", "..": "%2E%2E", "/": "queue:%2F%2F%2F"}[destination]; special {
		return "/v1/destinations/" + escaped
	}
	return "/v1/destinations/" + url.PathEscape(destination)
}

// Problem is a failure, as RFC 9457 describes.
type Problem struct {
	Title  string  `json:"title"`
	Status int     `json:"status"`
	Code   string  `json:"code" enum:"invalid,forbidden,not_found,in_use,too_large,key_reused,no_reply,full,unavailable,outcome_unknown,internal" doc:"After outcome_unknown the change may have been made; repeat it with the same Idempotency-Key."`
	Detail string  `json:"detail" doc:"What went wrong."`
	Hint   string  `json:"hint,omitempty" doc:"What to do next."`
	Errors []Fault `json:"errors,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus returns the HTTP status.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType returns the media type of a problem, whatever was asked for.
func (*Problem) ContentType(string) string { return "application/problem+json" }

// Fault is a mistake at one place in a request.
type Fault struct {
	Location string `json:"location" example:"body.queues[2]"`
	Message  string `json:"message"`
}

// The values of Problem.Code.
const (
	CodeInvalid        = "invalid"
	CodeForbidden      = "forbidden"
	CodeNotFound       = "not_found"
	CodeInUse          = "in_use"
	CodeTooLarge       = "too_large"
	CodeKeyReused      = "key_reused"
	CodeNoReply        = "no_reply"
	CodeFull           = "full"
	CodeUnavailable    = "unavailable"
	CodeOutcomeUnknown = "outcome_unknown"
	CodeInternal       = "internal"
)

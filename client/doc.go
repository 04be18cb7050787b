// Package client connects a Go program to Weir. Messages travel over AMQP 1.0, and
// statistics and definitions over the HTTP API.
//
// A [Client] reconnects by itself, resumes its listeners and open requests, and
// sends again whatever was not confirmed. A confirmed message is stored exactly once,
// and one goroutine's messages are stored in the order it sent them. Delivery is at
// least once: a message whose acceptance is lost comes again, with the same ID.
//
// A destination is a plain name, such as "orders", which is a queue to every method
// but Publish and Subscribe. A full name, such as "topic://prices", works everywhere.
//
// An error that is [ErrOutcomeUnknown] means that the call may have taken effect.
// After any other error it has not; [ErrRefused] marks those where the answer was no.
//
// Everything here is safe for concurrent use.
package client

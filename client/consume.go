package client

import (
	"errors"
	"strings"

	"github.com/Azure/go-amqp"
)

// maxReason keeps a dead letter's reason well inside a frame.
const maxReason = 4096

// errUntried, from a handler, gives the message back with no attempt counted.
var errUntried = errors.New("the message was not tried")

// consume handles messages until the link fails or the Listener is stopped.
//
// A failed link costs an attempt to every message that it held. So it holds one at first
// and one more for each that it handles, and neither a failing network nor an unreadable
// message takes a whole window of healthy ones to the dead-letter queue.
func (l *Listener) consume(session *amqp.Session) (handled int, err error) {
	link, err := session.NewReceiver(wire, l.address, &l.link)
	if err != nil {
		return 0, err
	}
	if !isClosed(l.attached) {
		close(l.attached)
	}
	for held := 0; l.taking.Err() == nil; held-- {
		if window := min(handled+1, l.prefetch); held <= window/2 {
			if err := link.IssueCredit(uint32(window - held)); err != nil {
				return handled, err
			}
			held = window
		}
		m, err := link.Receive(l.taking, nil)
		if err != nil && l.taking.Err() != nil {
			break
		} else if err != nil {
			return handled, err
		}
		handled++
		if err := l.settle(link, m, l.handle(l.handling, decode(m))); err != nil {
			return handled, err
		}
	}
	return handled, giveBack(link)
}

func (l *Listener) settle(link *amqp.Receiver, m *amqp.Message, verdict error) error {
	if verdict == nil {
		return link.AcceptMessage(wire, m)
	}
	if errors.Is(verdict, errUntried) {
		return link.ReleaseMessage(wire, m)
	}
	if !errors.Is(verdict, errRetry) {
		l.client.options.Log.Warn("a message was not handled", "destination", l.address, "error", verdict)
	}
	if _, rejected := errors.AsType[rejection](verdict); rejected {
		reason := verdict.Error()
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
		return link.RejectMessage(wire, m, &amqp.Error{Condition: "weir:rejected", Description: reason})
	}
	return link.ModifyMessage(wire, m, &amqp.ModifyMessageOptions{DeliveryFailed: true})
}

// giveBack releases what was fetched ahead, which would otherwise be marked as redelivered.
func giveBack(link *amqp.Receiver) error {
	if err := link.DrainCredit(wire, nil); err != nil {
		return err
	}
	for m := link.Prefetched(); m != nil; m = link.Prefetched() {
		if err := link.ReleaseMessage(wire, m); err != nil {
			return err
		}
	}
	return nil
}

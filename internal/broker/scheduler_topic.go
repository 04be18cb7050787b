package broker

import (
	"cmp"
	"math"

	"github.com/weirmq/weir/internal/message"
)

// schedulerTopic takes ActiveMQ's requests to list and cancel delayed messages.
var schedulerTopic = message.Destination{Kind: message.Topic, Name: "ActiveMQ.Scheduler.Management"}

func (s *Session) manageDelays(request *message.Message, done Done) error {
	b := s.broker
	if err := s.usable(); err != nil {
		return err
	}
	get := func(name string) any {
		value, _ := request.Properties.Get(name)
		return value
	}
	start, startOK := wholeNumber(get("ACTION_START_TIME"))
	end, endOK := wholeNumber(get("ACTION_END_TIME"))
	if !startOK || !endOK {
		return refuse(ErrInvalid, "ACTION_START_TIME and ACTION_END_TIME must be milliseconds since 1970")
	}
	inRange := func(d Delayed) bool {
		return start <= d.Due.UnixMilli() && d.Due.UnixMilli() <= cmp.Or(end, math.MaxInt64)
	}
	chosen, jobID := inRange, get(PropertyJobID)
	var work func() error
	switch action := get("AMQ_SCHEDULER_ACTION"); action {
	case "BROWSE":
		if err := b.checkTargets(request.ReplyTo); err != nil {
			return refuse(ErrInvalid, "BROWSE needs a JMSReplyTo to answer to: %v", err)
		}
		work = func() error { return s.listDelayed(request.ReplyTo, inRange) }
	case "REMOVE":
		chosen = func(d Delayed) bool { return jobID == jobIDOf(d.Message) }
		fallthrough
	case "REMOVEALL":
		work = func() error {
			_, err := s.CancelDelayed(chosen)
			return err
		}
	default:
		return refuse(ErrInvalid, "AMQ_SCHEDULER_ACTION is %v, and must be BROWSE, REMOVE or REMOVEALL", action)
	}
	// The request is done before the next is read, as a client that cancels and then schedules anew expects.
	b.unlock()
	err := work()
	b.lock()
	if err == nil {
		b.whenDurable(s, done)
	}
	return err
}

// jobIDOf names the scheduled message that m is, or that a cron entry made m from.
func jobIDOf(m *message.Message) string {
	if id, _ := m.Properties.Get(PropertyJobID); m.CausedBy != 0 {
		if text, ok := id.(string); ok {
			return text
		}
	}
	return m.Label.String()
}

func (s *Session) listDelayed(to message.Destination, chosen func(Delayed) bool) error {
	b := s.broker
	var failure error
	err := s.Delayed(func(delayed Delayed) bool {
		if !chosen(delayed) {
			return true
		}
		if failure = b.lockWithRoom(); failure != nil {
			return false
		}
		defer b.unlock()
		var d *destination
		if d, failure = b.resolve(to); failure != nil {
			return false
		}
		m := *delayed.Message
		m.Properties = m.Properties.With(message.Field{Name: PropertyJobID, Value: jobIDOf(&m)})
		m.ID, m.Label, m.Destination, m.OriginalDestination, m.Persistent, m.Expiration = b.newIDs(1), message.Label{}, to, m.Destination, false, 0
		b.label(&m)
		b.publish(d, &m, false)
		return true
	})
	return firstError(err, failure)
}

package broker

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/weirmq/weir/internal/message"
)

// The properties that schedule a message, as in ActiveMQ. Times are in milliseconds.
const (
	PropertyDelay  = "AMQ_SCHEDULED_DELAY"
	PropertyPeriod = "AMQ_SCHEDULED_PERIOD"
	PropertyRepeat = "AMQ_SCHEDULED_REPEAT"
	PropertyCron   = "AMQ_SCHEDULED_CRON"
	// PropertyJobID is on each delivered copy, and is the scheduled message's JMSMessageID.
	PropertyJobID = "scheduledJobId"
)

// maxDelay keeps sums of times far from overflow: a thousand years.
const maxDelay = 1000 * 365 * 24 * int64(time.Hour/time.Millisecond)

// schedule says when a message is delivered: after the delay, and then repeats
// more times, a period apart. With a cron entry, all that happens at each of its times.
type schedule struct {
	delay, period, repeats int64
	cron                   cron.Schedule
}

func isScheduled(m *message.Message) bool {
	return bytes.Contains(m.Properties, []byte("AMQ_SCHEDULED_"))
}

// scheduleOf returns nil for a message that is due at once.
func scheduleOf(m *message.Message) (*schedule, error) {
	if !isScheduled(m) {
		return nil, nil
	}
	var s schedule
	for _, field := range []struct {
		name  string
		value *int64
	}{{PropertyDelay, &s.delay}, {PropertyPeriod, &s.period}, {PropertyRepeat, &s.repeats}} {
		value, _ := m.Properties.Get(field.name)
		number, ok := wholeNumber(value)
		if !ok || number > maxDelay {
			return nil, refuse(ErrInvalid, "%s is %v, and must be a whole number up to %d", field.name, value, maxDelay)
		}
		*field.value = number
	}
	s.delay, s.period = max(s.delay, 0), max(s.period, 0)
	if value, _ := m.Properties.Get(PropertyCron); value != nil && value != "" {
		text, _ := value.(string)
		var err error
		if s.cron, err = cron.ParseStandard(text); err != nil {
			return nil, refuse(ErrInvalid, "%s is %q, which is not a crontab entry: %v", PropertyCron, value, err)
		}
		if s.cron.Next(time.Now()).IsZero() {
			return nil, refuse(ErrInvalid, "%s is %q, a time that never comes", PropertyCron, text)
		}
	}
	if s.period == 0 && (s.repeats < 0 || s.repeats > 1000) {
		return nil, refuse(ErrInvalid, "%s is %d, which needs a %s", PropertyRepeat, s.repeats, PropertyPeriod)
	}
	if s.cron == nil && s.delay+s.period == 0 && s.repeats == 0 {
		return nil, nil
	}
	return &s, nil
}

// wholeNumber reads a property that may be missing, a number, or the text that STOMP sends.
func wholeNumber(value any) (int64, bool) {
	switch v := value.(type) {
	case nil:
		return 0, true
	case int8:
		return int64(v), true
	case int16:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	case float64:
		return int64(v), float64(int64(v)) == v
	case string:
		n, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64)
		return n, err == nil
	}
	return 0, false
}

func (s *schedule) firstDue(now int64) int64 {
	switch {
	case s.cron != nil:
		return s.cron.Next(time.UnixMilli(now)).UnixMilli()
	case s.delay > 0:
		return now + s.delay
	}
	return now + s.period
}

// nextDue keeps to the beat, but does not catch up on times missed while the broker was down.
func (s *schedule) nextDue(last, now int64) int64 {
	if last+s.period > now {
		return last + s.period
	}
	return now + s.period
}

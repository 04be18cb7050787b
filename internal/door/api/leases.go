package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
)

// lease is a client's hold on a delivery. Its text is the receiver's id, a dot and the tag.
type lease struct {
	tag uint64
	end time.Time
	// chosen marks it for the settlement that is under way.
	chosen bool
}

func appendLease(dst []byte, receiver string, tag uint64) []byte {
	return strconv.AppendUint(append(append(dst, receiver...), '.'), tag, 10)
}

// hand leases deliveries to the client, and releases them if write fails.
func (rc *receiver) hand(deliveries []broker.Delivery, length time.Duration, write func([]shown) error) error {
	messages, end := make([]shown, len(deliveries)), time.Now().Add(length)
	rc.mu.Lock()
	for i, d := range deliveries {
		messages[i] = shown{Message: d.Message, attempts: d.Attempts, receiver: rc.id, tag: d.Tag}
		rc.leases = append(rc.leases, lease{tag: d.Tag, end: end})
	}
	if len(deliveries) > 0 {
		rc.wakeBy(end)
	}
	rc.mu.Unlock()
	err := write(messages)
	if err != nil && len(deliveries) > 0 {
		rc.mu.Lock()
		defer rc.mu.Unlock()
		rc.leases = slices.DeleteFunc(rc.leases, func(l lease) bool { return l.tag >= deliveries[0].Tag })
		rc.giveBack(deliveries)
	}
	return err
}

// wakeBy needs mu.
func (rc *receiver) wakeBy(due time.Time) {
	if rc.closed || !rc.timerDue.IsZero() && !due.Before(rc.timerDue) {
		return
	}
	if rc.timerDue = due; rc.timer == nil {
		rc.timer = time.AfterFunc(time.Until(due), rc.expire)
	} else {
		rc.timer.Reset(time.Until(due))
	}
}

// expire fails the leases that have run out.
func (rc *receiver) expire() {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	now := time.Now()
	rc.timerDue = time.Time{}
	for i := range rc.leases {
		l := &rc.leases[i]
		if l.chosen = !l.end.After(now); !l.chosen {
			rc.wakeBy(l.end)
		}
	}
	rc.settleChosen(broker.Settlement{Outcome: broker.Retry}, new(settlement))
	rc.closeIfIdle(schema.ReceiverIdle)
}

// settlement gathers the outcome of a request, over all its receivers.
type settlement struct {
	schema.Settled
	// durable has the outcome of each call to the broker.
	durable []chan error
}

func (st *settlement) lose(receiver string, tag uint64) {
	st.Lost = append(st.Lost, string(appendLease(nil, receiver, tag)))
}

// settleChosen needs mu. It settles each run of chosen leases by one call, and forgets them.
func (rc *receiver) settleChosen(how broker.Settlement, st *settlement) {
	for from := 0; from < len(rc.leases); from++ {
		to := from
		for to < len(rc.leases) && rc.leases[to].chosen {
			to++
		}
		if to == from {
			continue
		}
		how.First, how.Last = rc.leases[from].tag, rc.leases[to-1].tag
		durable := make(chan error, 1)
		err := rc.consumer.Settle(how, func(err error) { durable <- err })
		switch {
		case err == nil:
			st.Settled.Settled += to - from
		case errors.Is(err, broker.ErrNotFound), errors.Is(err, broker.ErrClosed):
			for _, l := range rc.leases[from:to] {
				st.lose(rc.id, l.tag)
			}
			durable <- nil
		default:
			durable <- err
		}
		st.durable, from = append(st.durable, durable), to
	}
	rc.leases = slices.DeleteFunc(rc.leases, func(l lease) bool { return l.chosen })
}

// settle gives the leases with those tags an outcome or, if there is none, a new length.
func (rc *receiver) settle(tags []uint64, how broker.Settlement, length time.Duration, st *settlement) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	rc.lastUsed = time.Now()
	for _, tag := range tags {
		i, held := slices.BinarySearchFunc(rc.leases, tag, func(l lease, tag uint64) int { return cmp.Compare(l.tag, tag) })
		switch {
		case !held || rc.closed:
			st.lose(rc.id, tag)
		case how.Outcome != 0:
			rc.leases[i].chosen = true
		default:
			rc.leases[i].end = rc.lastUsed.Add(length)
			rc.wakeBy(rc.leases[i].end)
			st.Settled.Settled++
		}
	}
	rc.settleChosen(how, st)
	rc.closeIfIdle(schema.ReceiverIdle)
}

var outcomes = map[string]broker.Outcome{
	"": broker.Accept, schema.Accept: broker.Accept, schema.Retry: broker.Retry, schema.Release: broker.Release, schema.Reject: broker.Reject,
	schema.Extend: 0,
}

func (a *API) settle(ctx context.Context, _ *broker.Session, _ *struct{}) (*answer[schema.Settled], error) {
	var request schema.Settle
	if err := exchangeOf(ctx).readJSON(&request, schema.MaxRequestBytes, nil); err != nil {
		return nil, err
	}
	outcome, known := outcomes[request.Outcome]
	if !known {
		return nil, invalid("outcome is %.40q, and must be accept, retry, release, reject or extend", request.Outcome)
	}
	length, err := leaseOf(request.Lease)
	if err != nil {
		return nil, err
	}
	if request.Lease != 0 && request.Outcome != schema.Extend {
		return nil, invalid("lease is a new length, which needs the outcome extend")
	}
	tags, err := parseLeases(request.Leases)
	if err != nil {
		return nil, err
	}
	var st settlement
	for id, tags := range tags {
		if rc := a.receivers.withID(id); rc != nil {
			rc.settle(tags, broker.Settlement{Outcome: outcome, Reason: request.Reason}, length, &st)
			continue
		}
		for _, tag := range tags {
			st.lose(id, tag)
		}
	}
	for _, durable := range st.durable {
		if err := <-durable; err != nil {
			return nil, err
		}
	}
	return answerWith(st.Settled), nil
}

// parseLeases returns the tags of each receiver.
func parseLeases(leases []string) (map[string][]uint64, error) {
	if len(leases) == 0 {
		return nil, invalid("leases is empty")
	}
	if len(leases) > schema.MaxCount {
		return nil, problem(http.StatusRequestEntityTooLarge, "there are %d leases, and the limit is %d", len(leases), schema.MaxCount)
	}
	tags := map[string][]uint64{}
	for i, text := range leases {
		id, number, _ := strings.Cut(text, ".")
		tag, err := strconv.ParseUint(number, 10, 64)
		if err != nil {
			return nil, located(hinted(invalid("%.80q is not a lease", text), "Settle by a received message's lease, not its id."), "body.leases[%d]", i)
		}
		tags[id] = append(tags[id], tag)
	}
	return tags, nil
}

package broker_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
)

func TestRepeatsKeepTheirBeatAcrossARestart(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "a", broker.PropertyDelay, int64(1000), broker.PropertyPeriod, int64(2000), broker.PropertyRepeat, int32(2))
		pass(999 * time.Millisecond)
		r.wantCounts(orders, 0, 0, 1)
		pass(time.Millisecond)
		r.wantCounts(orders, 1, 0, 1)
		r.restart()
		pass(1999 * time.Millisecond)
		r.wantCounts(orders, 1, 0, 1)
		pass(10 * time.Second)
		r.wantCounts(orders, 3, 0, 0)
		labels := map[message.Label]bool{}
		for _, w := range r.waiting(orders) {
			labels[w.Message.Label] = true
		}
		r.equal("distinct message ids", len(labels), 3)
	})
}

func TestCronGoesOnUntilCancelledAndDoesNotCatchUp(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "tick", broker.PropertyCron, "* * * * *")
		pass(2 * time.Minute)
		r.wantCounts(orders, 2, 0, 1)
		r.stop()
		pass(time.Hour)
		r.start()
		r.wantCounts(orders, 3, 0, 1)
		count, err := r.CancelDelayed(func(broker.Delayed) bool { return true })
		r.ok(err)
		pass(time.Minute)
		r.equal("cancelled, and why", []any{count, r.history(orders)[0].Reason}, []any{1, "its delay was cancelled"})
		r.wantCounts(orders, 3, 0, 0)
	})
}

func TestDelayedMessageQueuesBehindWhatCameMeanwhile(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(orders, "late", broker.PropertyDelay, "2000")
		r.send(orders, "soon", broker.PropertyDelay, int32(1000))
		r.send(orders, "now")
		pass(2 * time.Second)
		r.equal("order", r.drain(from(orders)), []string{"now", "soon", "late"})
	})
}

func TestEachDelayIsEitherCancelledOrDelivered(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.fill(orders, 1200, func(_ int, m *message.Message) {
			m.Properties = text(orders, "", broker.PropertyDelay, int32(1000)).Properties
		})
		c := r.receive(from(orders), 100)
		time.Sleep(time.Second)
		cancelled, err := r.CancelDelayed(func(d broker.Delayed) bool { return d.Message.ID%2 == 0 })
		r.ok(err)
		r.equal("cancelled and delivered", cancelled+len(c.drain()), 1200)
		r.restart()
		r.wantCounts(orders, 0, 0, 0)
	})
}

func TestBadSchedulesAreRefused(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		for _, properties := range [][]any{
			{broker.PropertyDelay, "soon"}, {broker.PropertyDelay, int64(1) << 62}, {broker.PropertyRepeat, int32(-1)},
			{broker.PropertyCron, "0 0 30 2 *"}, {broker.PropertyCron, "TZ=UTC"}, {broker.PropertyCron, []byte("* * * * *")},
		} {
			r.fails(r.trySend(text(orders, "a", properties...)), broker.ErrInvalid)
		}
	})
}

package broker_test

import (
	"testing"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

func TestHistoryTellsWhoWhenAndInWhichTransaction(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		sentAt, request := time.Now().UnixMilli(), r.send(orders, "request")
		c := r.receive(from(orders), 1)
		c.settle(c.want("request"), broker.Retry)
		pass(time.Second)
		tx, reply := r.begin(), text(queue("replies"), "reply")
		c.acceptIn(tx, c.want("request"))
		r.ok(r.Send(reply, broker.Mark{}, tx, nil))
		r.ok(r.commit(tx))
		settler := message.Party{User: "-user", Agent: c.session.Connection}
		r.restart()

		end := r.history(orders)[0]
		r.equal("ending", []any{end.Message, end.Outcome, end.At, end.By, end.Attempts}, []any{request.ID, store.Done, sentAt + 1000, settler, 1})
		kept, err := r.store.Message(end.Destination, end.Message)
		r.ok(err)
		r.equal("retained", []any{kept.Sender, kept.EnqueuedAt, kept.Transaction}, []any{message.Party{User: "operator-user", Agent: "operator"}, sentAt, 0})
		if caused := r.waiting(queue("replies"))[0].Message; end.Transaction == 0 || caused.Transaction != end.Transaction {
			r.Fatalf("the request ended in transaction %d, and the reply came from %d", end.Transaction, caused.Transaction)
		}
	})
}

func TestHistoryTellsWhyAMessageEnded(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.send(prices, "unheard")
		c := r.receive(durable(prices, "audit"), 2)
		r.fill(prices, 2, func(n int, m *message.Message) { m.Persistent = n == 0 })
		rejection := only(c.want("0"), broker.Reject)
		rejection.Reason = "no such product"
		r.await(func(done broker.Done) error { return c.Settle(rejection, done) })
		c.settle(c.want("1"), broker.Accept)
		var got [][]any
		for _, end := range r.history(prices) {
			got = append(got, []any{end.Outcome, end.Subscriber, end.Reason})
		}
		r.equal("history", got, [][]any{{store.Published, "", ""}, {store.Dead, "app:audit", "no such product"}})
	})
}

func TestRetentionTrimsOnlyWhatHasEnded(t *testing.T) {
	run(t, broker.Options{Retention: 10 * time.Second}, func(r *rig) {
		long, none := queue("long"), queue("none")
		r.define(long, broker.Settings{Retention: new(store.Forever)})
		r.define(none, broker.Settings{Retention: new(time.Duration(0))})
		for _, name := range []message.Destination{orders, long, none} {
			r.fill(name, 5, nil)
			r.equal("consumed", r.drain(broker.ConsumerSpec{Destination: name, Selector: "n <> 2"}), []string{"0", "1", "3", "4"})
		}
		kept := func() []int { return []int{len(r.history(orders)), len(r.history(long)), len(r.history(none))} }
		pass(5 * time.Second)
		r.equal("kept after 5 s", kept(), []int{4, 4, 0})
		pass(10 * time.Second)
		r.equal("kept after 15 s", kept(), []int{0, 4, 0})
		r.equal("still waiting", r.drain(from(queue("orders,long,none"))), []string{"2", "2", "2"})
	})
}

func TestRetentionBudgetSparesADestinationsOwnRetention(t *testing.T) {
	run(t, broker.Options{RetentionBudget: 1}, func(r *rig) {
		own := queue("own")
		r.define(own, broker.Settings{Retention: new(time.Hour)})
		r.fill(queue("orders,own"), 5, nil)
		r.drain(from(queue("orders,own")))
		pass(3 * time.Second)
		r.equal("kept", []int{len(r.history(orders)), len(r.history(own))}, []int{0, 5})
	})
}

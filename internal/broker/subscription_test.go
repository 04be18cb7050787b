package broker_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

func TestSharedSubscriptionSplitsItsMessages(t *testing.T) {
	for name, left := range map[string][]string{"durable": {"2", "late"}, "not durable": {}} {
		t.Run(name, func(t *testing.T) {
			run(t, broker.Options{}, func(r *rig) {
				spec := broker.ConsumerSpec{Destination: prices, Shared: true, Subscription: broker.SubscriptionName{Name: "s", Durable: len(left) > 0}}
				first, second := r.receive(spec, 1), r.receive(spec, 1)
				other := spec
				other.Selector = "n > 0"
				_, err := r.tryReceive(other, 1)
				r.fails(err, broker.ErrInUse)

				r.fill(prices, 3, nil)
				first.want("0")
				second.settle(second.want("1"), broker.Accept)
				first.close()
				second.settle(second.want("2"), broker.Release)
				second.settle(second.want("0"), broker.Accept)
				second.close()
				r.send(prices, "late")
				r.equal("for a later consumer", r.drain(spec), left)
			})
		})
	}
}

func TestDefinedSubscriptionIsConsumedAsAQueue(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		large := queue("prices::large")
		r.define(prices, broker.Settings{}, broker.SubscriptionDefinition{Name: "large", Where: "n >= 2"})
		r.fill(prices, 5, nil)
		r.fails(r.trySend(text(large, "a")), broker.ErrInvalidDestination)
		r.define(prices, broker.Settings{}, broker.SubscriptionDefinition{Name: "large", Where: "n = 0"})
		r.fill(prices, 5, nil)
		r.restart()
		r.equal("browsed", len(r.waiting(large)), 4)
		r.equal("selected", r.drain(broker.ConsumerSpec{Destination: large, Selector: "n = 3"}), []string{"3"})
		r.equal("the rest", r.drain(from(large)), []string{"2", "4", "0"})
		r.equal("destinations", r.Destinations(), []message.Destination{prices})
	})
}

func TestSubscriptionCannotHideAQueueOfItsName(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		early := queue("prices::large")
		r.send(early, "a")
		_, err := r.Apply([]broker.Definition{{Destination: prices, Subscriptions: []broker.SubscriptionDefinition{{Name: "large"}}}}, false)
		r.fails(err, broker.ErrInUse)
		r.equal("still there", r.drain(from(early)), []string{"a"})
	})
}

func TestRemovedSubscriptionEndsItsBacklogAfterARestart(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		spec := durable(prices, "audit")
		c := r.receive(spec, 1)
		r.fill(prices, 100, func(n int, m *message.Message) { m.Priority = uint8(n % 10) })
		r.fails(r.Unsubscribe(spec.Subscription, nil), broker.ErrInUse)
		c.close()
		synctest.Wait()
		scans := 0
		r.store.before("Scan", func() error {
			if scans++; scans > 3 {
				return errInjected
			}
			return nil
		})
		r.await(func(done broker.Done) error { return r.Unsubscribe(spec.Subscription, done) })
		<-r.broker.Stopped()
		r.restart()
		r.equal("a new subscription of that name", r.drain(spec), []string{})
		endings := slices.DeleteFunc(r.history(prices), func(e store.Ending) bool { return e.Outcome != store.Removed || e.By.Agent != "operator" })
		r.equal("removed", len(endings), 100)
		r.equal("references", r.store.Counts().Refs, map[store.CountKey]int64{})
	})
}

func TestDeletedDestinationTakesEverythingWithIt(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		both := queue("orders,topic://prices")
		remove := func(done broker.Done) error { return r.DeleteDestination(both, done) }
		r.define(orders, broker.Settings{MaxAttempts: new(5)})
		r.receive(durable(prices, "audit"), 0).close()
		r.fill(both, 3, nil)
		r.send(both, "late", broker.PropertyDelay, int32(1000))
		c, tx := r.receive(from(orders), 1), r.begin()
		r.fails(remove(nil), broker.ErrInUse)
		c.acceptIn(tx, c.want("0"))
		c.close()
		r.fails(remove(nil), broker.ErrInUse)
		r.ok(r.commit(tx))
		end := r.history(orders)[0]
		r.await(remove)

		r.restart()
		pass(2 * time.Second)
		r.equal("definitions", r.Definitions(), []broker.Definition{})
		r.equal("counts", r.store.Counts(), store.Counts{})
		kept, err := r.store.Message(end.Destination, end.Message)
		r.ok(err)
		r.equal("a body is retained", kept != nil, false)
		r.equal("made again", r.drain(from(orders)), []string{})
	})
}

func TestSettingsComeFromTheMostSpecificPattern(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		r.define(queue(">"), broker.Settings{MaxAttempts: new(9), DeadLetter: "all"})
		r.define(queue("eu.>"), broker.Settings{MaxAttempts: new(7)})
		r.define(queue("eu.*"), broker.Settings{MaxAttempts: new(5), DeadLetter: "eu"})
		r.define(queue("eu.own"), broker.Settings{MaxAttempts: new(1)})
		r.send(queue("us,eu.a.b,eu.a,eu.own"), "a")
		r.restart()
		for name, want := range map[string][]any{"us": {9, "all"}, "eu.a.b": {7, "all"}, "eu.a": {5, "eu"}, "eu.own": {1, "eu"}} {
			settings := r.stats(queue(name)).Settings
			r.equal(name, []any{*settings.MaxAttempts, settings.DeadLetter}, want)
		}
		c := r.receive(from(queue("us")), 1)
		r.define(queue(">"), broker.Settings{MaxAttempts: new(1), DeadLetter: "new"})
		c.settle(c.want("a"), broker.Retry)
		r.equal("dead under the new settings", r.drain(from(queue("new"))), []string{"a"})
	})
}

func TestApplyIsWholeAndRepeatable(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		good := []broker.Definition{
			{Destination: orders, Settings: broker.Settings{DeadLetter: "failed"}},
			{Destination: prices, Subscriptions: []broker.SubscriptionDefinition{{Name: "a"}, {Name: "b", Where: "n > 1"}}},
		}
		for _, bad := range []broker.Definition{
			good[0], {Destination: queue("a,b")}, {Destination: queue("x"), Settings: broker.Settings{MaxAttempts: new(0)}},
			{Destination: queue("x"), Settings: broker.Settings{DeadLetter: "dead.>"}},
			{Destination: topic("x"), Subscriptions: []broker.SubscriptionDefinition{{Name: "a", Where: "n >"}}},
		} {
			if _, err := r.Apply(append(slices.Clone(good), bad), false); err == nil {
				r.Fatalf("%+v was applied", bad)
			}
		}
		changes := func(dryRun bool) int {
			made, err := r.Apply(good, dryRun)
			r.ok(err)
			return len(made)
		}
		r.equal("changes of a dry run, a real one and another", []int{changes(true), changes(false), changes(false)}, []int{4, 4, 0})
		r.restart()
		r.equal("definitions", r.Definitions(), good)
	})
}

func TestOnlyABranchCanBePrepared(t *testing.T) {
	run(t, broker.Options{}, func(r *rig) {
		tx := r.begin()
		r.ok(r.Send(text(orders, "a"), broker.Mark{}, tx, nil))
		_, err := r.Prepare(tx, nil)
		r.fails(err, broker.ErrInvalid)
	})
}

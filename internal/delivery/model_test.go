package delivery

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirmq/weir/internal/message"
	"github.com/weirmq/weir/internal/store"
)

// model gives each command to a subscription and to the reference.
type model struct {
	*world
	reference
	strides    []uint64
	priorities []uint8
	groupNames []string
	depth      int
	// room is the bytes that all the consumers share.
	room int
}

// A failure prints its seed. For a long run: go test -run Model -rapid.checks 100000
func TestModel(t *testing.T) {
	for _, name := range []string{"tiny", "small", "ample"} {
		limit := map[string]int{"tiny": 2_000, "small": 20_000, "ample": 1 << 20}[name]
		t.Run(name+" budget", rapid.MakeCheck(func(t *rapid.T) { runModel(t, limit) }))
	}
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func runModel(t *rapid.T, limit int) {
	m := &model{
		world: newWorld(t, limit), reference: reference{now: 1000, groups: map[string]*plainGroup{}}, room: 1 << 30,
		strides:    pick(t, "strides", []uint64{0}, []uint64{0, 0, 3, nearGap - 1, nearGap, 1 << 30}, []uint64{1 << 20}),
		priorities: pick(t, "priorities", []uint8{4}, []uint8{4, 4, 0, 9}),
		groupNames: pick(t, "groups", []string{""}, []string{"", "g", "h"}, []string{"g", "h", "i", "j"}),
	}
	// Deep backlogs are slow to check. They matter where a lane can run out of gaps.
	if m.depth = 30; m.strides[0] > nearGap && rapid.IntRange(0, 3).Draw(t, "deep") == 3 {
		m.depth = 3 * maxGaps
	}
	m.policy = Policy{
		MaxAttempts: pick(t, "attempts", 0, 2, 4), RetryDelay: pick(t, "delay", 0, 100*time.Millisecond),
		Backoff: pick(t, "backoff", 0.0, 2), MaxRetryDelay: 300 * time.Millisecond,
	}
	m.sub.Policy = m.policy
	// A command is listed as often as it should be drawn.
	commands := []func(*rapid.T){
		m.add, m.attach, m.credit, m.settle, m.load, m.load, m.settle, m.credit, m.load, m.settle, m.resolve, m.settle, m.load,
		m.claim, m.detach, m.add, m.advance, m.unlock, m.loadAll, m.attach, m.settle, m.credit, m.resolve, m.restartRarely,
		m.outdate, m.outdate, m.outdate,
	}
	steps := rapid.Custom(func(t *rapid.T) int { return rapid.IntRange(0, len(commands)-1).Draw(t, "command") })
	for range rapid.IntRange(1, 8).Draw(t, "rounds") * 30 {
		commands[steps.Draw(t, "step")](t)
		m.step()
	}
	m.drain(t)
}

func (m *model) add(t *rapid.T) {
	if len(m.backlog) > m.depth {
		return
	}
	for range pick(t, "count", 1, 3, 8, m.depth/2) {
		// One draw for all of a message keeps a failure's log short.
		bits := rapid.Uint32().Draw(t, "message")*2654435761 + 1
		choose := func(n int) int {
			bits = bits*1664525 + 1013904223
			return int(bits>>16) % n
		}
		sent := &message.Message{
			Persistent: choose(3) > 0, Priority: m.priorities[choose(len(m.priorities))], Type: []string{"a", "a", "b", "c"}[choose(4)],
			Group: m.groupNames[choose(len(m.groupNames))], GroupSequence: int32(choose(8) - 1),
		}
		if choose(6) == 0 {
			sent.Expiration = m.now + int64(choose(5)*150)
		}
		m.position += m.strides[choose(len(m.strides))]
		e := m.send(m.now, sent, []uint32{20, 50, 100, 700}[choose(4)])
		m.backlog = append(m.backlog, &plainMessage{Item: store.Item{Ref: e.Ref, Message: sent}, stored: e.Stored, state: isWaiting})
	}
}

func (m *model) attach(t *rapid.T) {
	if len(m.consumers) == 4 {
		return
	}
	m.join(&Consumer{
		Credit: &Credit{Messages: pick(t, "credit", 1, 0, 3, 20), Bytes: &m.room},
		Selector: pick(t, "selector", nil, nil, ofType("a"), ofType("b"), ofType("none"),
			Selector(selectorFunc(func(_ *message.Message, attempts int) bool { return attempts%2 == 1 }))),
		Priority: pick(t, "rank", 0, 0, 0, 1), Exclusive: pick(t, "exclusive", false, false, false, false, true, false),
		Redelivers: rapid.Bool().Draw(t, "redelivers"), Discards: pick(t, "discards", false, false, true, false),
	})
}

func (m *model) join(c *Consumer) {
	m.sub.Attach(c)
	m.seat(append(m.consumers, c))
}

func (m *model) detach(t *rapid.T) {
	if len(m.consumers) > 0 {
		m.leave(m.consumers[rapid.IntRange(0, len(m.consumers)-1).Draw(t, "consumer")], pick[uint64](t, "failing", 1, 2, 1<<62))
	}
}

func (m *model) leave(c *Consumer, failEvery uint64) {
	m.sub.Detach(m.now, c, func(e *Entry) bool { return e.Position%failEvery == 0 }, &m.fx)
	for _, held := range m.backlog {
		if held.holder == c && held.state == isLocked {
			held.holder = nil
		} else if held.holder == c {
			m.release(held, held.Position%failEvery == 0)
		}
	}
	m.seat(slices.DeleteFunc(m.consumers, func(other *Consumer) bool { return other == c }))
}

func (m *model) credit(t *rapid.T) {
	if len(m.consumers) > 0 {
		m.consumers[rapid.IntRange(0, len(m.consumers)-1).Draw(t, "consumer")].Credit.Messages = pick(t, "credit", 1, 2, 0, 5, 30)
		m.room = pick(t, "room", 1<<30, 1<<30, 120, 1<<30)
	}
}

// with runs a command on one of the messages that are in some states, if there is one.
func (m *model) with(t *rapid.T, command func(*plainMessage), states ...plainState) {
	all := m.all(states...)
	if m.page != nil {
		// Those on a page that is on its way come first.
		slices.SortStableFunc(all, func(a, b *plainMessage) int { return m.onPage(b) - m.onPage(a) })
	}
	if len(all) > 0 {
		command(all[rapid.IntRange(0, len(all)-1).Draw(t, "which")])
	}
}

func (m *model) onPage(pm *plainMessage) int {
	if slices.ContainsFunc(m.page.Items, func(item store.Item) bool { return item.Position == pm.Position }) {
		return 1
	}
	return 0
}

// outdate changes messages between the read of a page and its answer.
func (m *model) outdate(t *rapid.T) {
	if m.asked == nil {
		return
	}
	if m.page == nil {
		m.read()
	}
	for _, command := range []func(*rapid.T){m.settle, m.claim, m.resolve} {
		command(t)
		m.step()
	}
	m.load(t)
}

func (m *model) finish(pm *plainMessage) {
	version := m.sub.version
	if !m.end(pm.entry) && m.sub.version != version {
		m.t.Fatalf("ending %d unblocked something without saying so", pm.Position)
	}
	pm.become(isGone)
}

func (m *model) settle(t *rapid.T) {
	m.with(t, func(pm *plainMessage) {
		switch how := pick(t, "how", "end", "retry", "release", "lock", "failed", "seen", "withdraw", "end"); how {
		case "end":
			m.finish(pm)
		case "retry", "release":
			m.sub.Release(m.now, pm.entry, how == "retry", &m.fx)
			m.release(pm, how == "retry")
		case "lock":
			m.sub.Lock(pm.entry)
			pm.state, pm.counted = isLocked, false
		case "failed":
			m.sub.Failed(pm.entry, &m.fx)
			m.failInPlace(pm)
		case "seen":
			pm.entry.Seen()
			pm.counted = false
		case "withdraw":
			m.sub.Withdraw(pm.entry)
			pm.become(isClaimed)
		}
	}, isHeld)
}

func (m *model) failInPlace(pm *plainMessage) {
	if pm.state = isHeld; m.fail(pm) {
		pm.become(isExhausted)
	}
}

func (m *model) unlock(t *rapid.T) {
	m.with(t, func(pm *plainMessage) {
		if rapid.Bool().Draw(t, "commit") {
			m.finish(pm)
			return
		}
		if m.sub.Unlock(m.now, pm.entry, &m.fx); pm.holder != nil && pm.holder.Redelivers {
			m.failInPlace(pm)
		} else {
			m.release(pm, true)
		}
	}, isLocked)
}

func (m *model) claim(t *rapid.T) {
	m.with(t, func(pm *plainMessage) {
		e := m.sub.Claim(pm.Place)
		switch inFlight := pm.state != isWaiting && pm.state != isResting && pm.state != isGone; {
		case inFlight != (e == nil):
			t.Fatalf("claiming %d, which is %s, gave %v", pm.Position, pm.state, e)
		case pm.state == isGone && e.Message != nil:
			t.Fatalf("%d has ended, and was claimed with its message", pm.Position)
		case pm.state == isGone:
			m.sub.End(e)
		case e != nil:
			pm.become(isClaimed)
			pm.entry = e
		}
	}, pick(t, "state", isWaiting, isResting, isWaiting, isResting, isHeld, isLocked, isClaimed, isGone))
}

// resolve deals with a claimed entry as the broker does: it reads the message, and then decides.
func (m *model) resolve(t *rapid.T) {
	m.with(t, func(pm *plainMessage) {
		e := pm.entry
		if i, found := m.onDisk(pm.Position); found {
			e.Ref, e.Message = m.disk[i].Ref, m.disk[i].Message
		}
		switch how := pick(t, "how", "release", "end", "postpone", "unlock"); {
		case how == "postpone" && !pm.discarded && pm.state != isExpired:
			m.sub.Postpone(e, m.now+200, &m.fx)
			m.rest(pm, m.now+200)
		case how == "release" && pm.state == isClaimed:
			m.sub.Release(m.now, e, false, &m.fx)
			m.release(pm, false)
		case how == "unlock" && pm.state == isClaimed:
			m.sub.Unlock(m.now, e, &m.fx)
			m.release(pm, true)
		default:
			m.finish(pm)
		}
	}, pick(t, "state", isClaimed, isExpired, isClaimed, isExhausted))
}

func (m *model) advance(t *rapid.T) { m.pass(pick[int64](t, "milliseconds", 100, 1, 99, 400)) }

// pass ticks only when the subscription has asked for it.
func (m *model) pass(milliseconds int64) {
	if m.now += milliseconds; m.sub.WakeAt() <= m.now {
		m.sub.Tick(m.now, &m.fx)
	}
	m.tick()
}

// load reads the page, or hands over the one read earlier, however stale it is by now.
func (m *model) load(*rapid.T) {
	switch {
	case m.asked == nil:
	case m.page == nil:
		m.read()
	default:
		m.answer(m.now)
		// After a restart, a retry delay is found, and blocks its group, when its message is read.
		for _, pm := range m.all(isWaiting) {
			if e := m.sub.taken[pm.Position]; e != nil && e.state == retrying && pm.NotBefore > m.now {
				m.rest(pm, pm.NotBefore)
			}
		}
	}
}

func (m *model) loadAll(t *rapid.T) {
	for loads := 0; m.asked != nil; loads++ {
		if loads > 100+40*len(m.backlog) {
			t.Fatalf("the loads never end")
		}
		if m.load(t); m.page == nil {
			m.checkDispatch()
		}
	}
}

func (m *model) restartRarely(t *rapid.T) {
	if !pick(t, "restart", false, false, true) {
		return
	}
	m.restart()
	m.consumers, m.groups = nil, map[string]*plainGroup{}
	for _, pm := range m.backlog {
		if pm.state == isGone || !pm.Message.Persistent {
			pm.become(isGone)
		} else {
			pm.become(isWaiting)
		}
	}
}

// drain shows that whatever has not ended can still be had, and that nothing is left behind.
func (m *model) drain(t *rapid.T) {
	for len(m.consumers) > 0 {
		m.leave(m.consumers[0], 1<<62)
		m.step()
	}
	m.room = 1 << 30
	m.join(&Consumer{Credit: &Credit{Messages: 1 << 30, Bytes: &m.room}})
	for progress := true; progress; {
		m.pass(1000)
		m.checkDispatch()
		m.loadAll(t)
		taken := m.all(isHeld, isLocked, isClaimed, isExpired, isExhausted)
		for _, pm := range taken {
			m.finish(pm)
		}
		progress = len(taken) > 0
	}
	if left := len(m.backlog) - len(m.all(isGone)); left+len(m.disk) > 0 {
		t.Fatalf("%d messages are stuck, and %d are still stored", left, len(m.disk))
	}
	m.leave(m.consumers[0], 1)
	if s := m.sub; m.budget.Used() != 0 || len(s.taken)+len(s.retries)+len(s.groups.byName)+s.groups.busy > 0 {
		t.Fatalf("an empty subscription counts %d bytes and holds %+v", m.budget.Used(), s)
	}
}

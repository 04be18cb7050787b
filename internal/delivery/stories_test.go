package delivery

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/message"
)

const depth = 10_000

// story is a subscription with room for about a hundred messages, whose loads are answered at once.
type story struct {
	*world
	now int64
	got map[*Consumer][]*Entry
}

func newStory(t *testing.T) *story {
	return &story{world: newWorld(t, 400_000), now: 1000, got: map[*Consumer][]*Entry{}}
}

func (s *story) sendMany(count int, like message.Message) (last uint64) {
	for range count {
		m := like
		m.Persistent = true
		last = s.send(s.now, &m, 500).Position
	}
	return last
}

func (s *story) attach(credit int, selector Selector) *Consumer {
	room := 1 << 40
	c := &Consumer{Credit: &Credit{Messages: credit, Bytes: &room}, Selector: selector}
	s.sub.Attach(c)
	s.run()
	return c
}

func (s *story) run() {
	for {
		for _, d := range s.dispatch(s.now).Deliveries {
			s.got[d.Consumer] = append(s.got[d.Consumer], d.Entry)
		}
		if s.budget.Used() > s.budget.Limit/4 {
			s.t.Fatalf("the window takes %d bytes of a budget of %d", s.budget.Used(), s.budget.Limit)
		}
		if s.asked == nil {
			return
		}
		s.answer(s.now)
	}
}

// want checks what a consumer was given since the last time, and returns it.
func (s *story) want(c *Consumer, positions ...uint64) []*Entry {
	s.t.Helper()
	s.run()
	entries := s.got[c]
	delete(s.got, c)
	var got []uint64
	for _, e := range entries {
		got = append(got, e.Position)
	}
	if !slices.Equal(got, positions) {
		s.t.Fatalf("delivered %v, want %v", got, positions)
	}
	return entries
}

func (s *story) wantReadAtMost(items int) {
	s.t.Helper()
	if s.itemsRead > items {
		s.t.Fatalf("read %d messages from the store, want at most %d", s.itemsRead, items)
	}
}

func TestSparseSelectorReadsTheBacklogOnce(t *testing.T) {
	s := newStory(t)
	var rare []uint64
	for range 10 {
		s.sendMany(depth/10-1, message.Message{Type: "common"})
		rare = append(rare, s.sendMany(1, message.Message{Type: "rare"}))
	}
	c := s.attach(0, ofType("rare"))
	for _, position := range rare {
		c.Credit.Messages++
		s.end(s.want(c, position)[0])
	}
	for c.Credit.Messages = 100; c.Credit.Messages > 0; {
		s.sendMany(10, message.Message{Type: "common"})
		s.end(s.want(c, s.sendMany(1, message.Message{Type: "rare"}))[0])
	}
	s.wantReadAtMost(depth * 11 / 10)
}

func TestFailuresAtTheHeadDoNotRestartAnotherConsumersScan(t *testing.T) {
	s := newStory(t)
	s.sendMany(depth, message.Message{Type: "common"})
	sparse, failing := s.attach(1, ofType("rare")), s.attach(0, ofType("common"))
	for position := uint64(1); position <= 50; position++ {
		failing.Credit.Messages = 1
		s.sub.Release(s.now, s.want(failing, position)[0], true, &s.fx)
		failing.Credit.Messages = 1
		s.end(s.want(failing, position)[0])
	}
	s.want(sparse, s.sendMany(1, message.Message{Type: "rare"}))
	s.wantReadAtMost(depth * 11 / 10)
}

func TestStalledGroupOwnerBlocksOnlyItsGroup(t *testing.T) {
	s := newStory(t)
	s.sendMany(depth, message.Message{Group: "stalled"})
	owner := s.attach(1, nil)
	s.want(owner, 1)
	other := s.attach(100, nil)
	for i := range 100 {
		s.end(s.want(other, s.sendMany(1, message.Message{Group: strconv.Itoa(i), GroupSequence: -1}))[0])
	}
	s.wantReadAtMost(depth * 11 / 10)

	s.sub.Detach(s.now, owner, func(*Entry) bool { return true }, &s.fx)
	for position := uint64(1); position <= depth; position++ {
		other.Credit.Messages = 1
		s.sub.End(s.want(other, position)[0])
	}
	s.wantReadAtMost(depth * 22 / 10)
}

func TestPriorityReachesPastTheWindow(t *testing.T) {
	s := newStory(t)
	s.sendMany(depth, message.Message{Priority: 4})
	urgent := s.sendMany(1, message.Message{Priority: 9})
	s.restart()
	s.want(s.attach(3, nil), urgent, 1, 2)
	s.wantReadAtMost(100)
}

func TestEqualConsumersTakeTurns(t *testing.T) {
	s := newStory(t)
	a, b := s.attach(10, nil), s.attach(10, nil)
	for range 6 {
		s.sendMany(1, message.Message{})
		s.run()
	}
	s.want(a, 1, 3, 5)
	s.want(b, 2, 4, 6)
}

func TestRetryDelayBlocksItsGroupAcrossARestart(t *testing.T) {
	s := newStory(t)
	s.sub.Policy.RetryDelay = time.Second
	s.sendMany(2, message.Message{Group: "g"})
	free := s.sendMany(1, message.Message{})
	s.sub.Release(s.now, s.want(s.attach(1, nil), 1)[0], true, &s.fx)
	s.run()
	s.restart()
	c := s.attach(10, nil)
	s.want(c, free)

	s.now = s.sub.WakeAt()
	s.sub.Tick(s.now, &s.fx)
	if again := s.want(c, 1, 2)[0]; again.Attempts != 1 || s.now != 2000 {
		t.Fatalf("it came back at %d after %d attempts, want 2000 and 1", s.now, again.Attempts)
	}
}

func TestRefusedRepairLeavesARetryAsItWas(t *testing.T) {
	s := newStory(t)
	s.sub.Policy.RetryDelay = time.Second
	s.send(s.now, &message.Message{Group: "g"}, 500)
	s.sendMany(1, message.Message{Group: "g"})
	c := s.attach(1, nil)
	failed := s.want(c, 1)[0]
	s.sub.Release(s.now, failed, true, &s.fx)
	c.Credit.Messages = 10

	claimed := s.sub.Claim(failed.Place)
	s.want(c)
	s.sub.Release(s.now, claimed, false, &s.fx)
	s.want(c)
	s.now += 1000
	s.sub.Tick(s.now, &s.fx)
	s.want(c, 1, 2)
}

func TestStalePageNeitherRevivesNorForgetsAnAttempt(t *testing.T) {
	s := newStory(t)
	s.sendMany(4, message.Message{})
	held := s.want(s.attach(4, nil), 1, 2, 3, 4)
	// The gaps of the first and the last join, so the page has the two between them as well.
	s.sub.Release(s.now, held[0], false, &s.fx)
	s.sub.Release(s.now, held[3], false, &s.fx)
	c := s.attach(0, nil)
	c.Credit.Messages = 10
	s.dispatch(s.now)
	s.read()
	s.end(held[1])
	s.sub.Release(s.now, held[2], true, &s.fx)
	if again := s.want(c, 1, 3, 4)[1]; again.Attempts != 1 {
		t.Fatalf("it came back after %d attempts, want 1", again.Attempts)
	}
}

func TestJoinedGapsDoNotRepeatTheEntriesBetweenThem(t *testing.T) {
	s := newStory(t)
	s.budget.Limit = 1 << 30
	c := s.attach(0, nil)
	var all []uint64
	for range 4 * maxGaps {
		all = append(all, s.sendMany(1, message.Message{Type: []string{"even", "odd"}[len(all)%2]}))
	}
	// Each odd one comes back as a gap between two entries, until there are too many gaps.
	odd := s.attach(len(all), ofType("odd"))
	s.sub.Detach(s.now, odd, func(*Entry) bool { return false }, &s.fx)
	c.Credit.Messages = 2 * len(all)
	s.want(c, all...)
	s.want(s.attach(1, nil))
}

func TestIdleGroupsAreForgotten(t *testing.T) {
	s := newStory(t)
	c := s.attach(1<<30, nil)
	for i := range maxIdleGroups + 10 {
		s.end(s.want(c, s.sendMany(1, message.Message{Group: strconv.Itoa(i)}))[0])
	}
	if remembered := len(s.sub.groups.byName); remembered > maxIdleGroups {
		t.Fatalf("%d groups are remembered", remembered)
	}
}

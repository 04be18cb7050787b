package delivery

import (
	"cmp"
	"slices"
)

// step dispatches, and holds the effects and the new state against the reference.
func (m *model) step() {
	m.checkDispatch()
	m.checkBacklog()
	m.checkMemory()
}

func (m *model) checkDispatch() {
	credits := map[*Consumer]int{}
	for _, c := range m.consumers {
		credits[c] = c.Credit.Messages
	}
	room := m.room
	fx := m.dispatch(m.now)
	// A group that closes opens its messages in the middle of some rank's turn.
	closedGroup := slices.ContainsFunc(fx.Deliveries, func(d Delivery) bool { return d.Message.GroupSequence < 0 })
	for _, d := range fx.Deliveries {
		if credits[d.Consumer]--; credits[d.Consumer] < 0 || room <= 0 {
			m.t.Fatalf("%d was delivered without credit", d.Entry.Position)
		}
		if !closedGroup {
			m.checkRank(d, credits)
		}
		m.checkDelivery(d)
		room -= int(d.Entry.Size)
	}
	m.checkClaims(fx)
	m.checkConsumers()
}

func (m *model) find(e *Entry) *plainMessage {
	i, _ := slices.BinarySearchFunc(m.backlog, e.Position, func(pm *plainMessage, p uint64) int { return cmp.Compare(pm.Position, p) })
	return m.backlog[i]
}

func (m *model) checkRank(d Delivery, credits map[*Consumer]int) {
	for _, c := range m.consumers {
		if c.Priority > d.Consumer.Priority && credits[c] > 0 && c.needs.from == noGap && m.next(c) != nil {
			m.t.Fatalf("%d was delivered while a higher consumer could have had %d", d.Entry.Position, m.next(c).Position)
		}
	}
}

func (m *model) checkDelivery(d Delivery) {
	got, want := m.find(d.Entry), m.next(d.Consumer)
	if got != want || d.Message != want.Message || d.Entry.Ref != want.Ref {
		m.t.Fatalf("delivered %+v\nwhich is  %+v\nwant      %+v", d.Entry.Ref, got, want)
	}
	for _, earlier := range m.backlog {
		if earlier.state == isWaiting && earlier.NotBefore > m.now && !earlier.Message.Expired(m.now) && earlier.Position < got.Position &&
			earlier.Priority == got.Priority && got.Message.Group != "" && earlier.Message.Group == got.Message.Group {
			m.t.Fatalf("%d overtook %d of its group, which waits for a retry", got.Position, earlier.Position)
		}
	}
	if first := m.deliver(d.Consumer, got); first != d.FirstInGroup {
		m.t.Fatalf("%d has FirstInGroup %v", got.Position, d.FirstInGroup)
	}
	got.entry = d.Entry
}

func (m *model) checkClaims(fx Effects) {
	reported := map[*plainMessage]bool{}
	for state, entries := range map[plainState][]*Entry{isExpired: fx.Expired, isExhausted: fx.Exhausted} {
		for _, e := range entries {
			pm := m.find(e)
			if state == isExpired && pm.state == isWaiting && pm.Message.Expired(m.now) {
				pm.become(isExpired)
			}
			if pm.state != state || pm.reported || reported[pm] {
				m.t.Fatalf("%d is %s, and was reported as %s, or reported twice", pm.Position, pm.state, state)
			}
			pm.entry, reported[pm] = e, true
		}
	}
	for _, pm := range m.backlog {
		due := pm.state == isExpired || pm.state == isExhausted
		if pm.reported = due && (pm.reported || reported[pm]); due && !pm.reported {
			m.t.Fatalf("%d is %s, and nobody was told", pm.Position, pm.state)
		}
	}
}

func (m *model) checkConsumers() {
	for _, c := range m.consumers {
		holding := 0
		for _, pm := range m.backlog {
			if pm.holder == c {
				holding++
			}
		}
		if c.Holding() != holding {
			m.t.Fatalf("a consumer holds %d messages, and counts %d", holding, c.Holding())
		}
		if !c.Credit.available() {
			continue
		}
		if next, starved := m.next(c), m.sub.Starved(c); next != nil && (starved || m.asked == nil) {
			m.t.Fatalf("a consumer with credit could have %d; starved: %v, load: %v", next.Position, starved, m.asked)
		} else if !starved && m.asked == nil {
			m.t.Fatalf("a consumer has had everything and waits for no load, but is not starved")
		}
	}
}

func (m *model) checkBacklog() {
	var resting, inFlight int
	var floors [priorities]uint64
	for _, pm := range m.backlog {
		if pm.state == isGone {
			continue
		}
		floors[pm.Priority] = cmp.Or(floors[pm.Priority], pm.Position)
		if pm.state == isResting {
			resting++
		} else if pm.state != isWaiting {
			inFlight++
		}
		if i, found := m.onDisk(pm.Position); found != pm.stored || found && m.disk[i].Ref != pm.Ref {
			m.t.Fatalf("the store's copy of %+v is missing or out of date", pm.Ref)
		}
		if held := pm.state == isHeld; held != (pm.entry != nil && pm.entry.Delivered()) || held && pm.entry.Attempts != pm.Attempts {
			m.t.Fatalf("%+v has the entry %+v", pm, pm.entry)
		}
		if !pm.stored && pm.state == isWaiting && pm.Message.Expired(m.now-expirySweep) {
			m.t.Fatalf("%d has expired, and still takes memory", pm.Position)
		}
	}
	if gotResting, gotInFlight := m.sub.Taken(); gotResting != resting || gotInFlight != inFlight {
		m.t.Fatalf("%d wait for a retry and %d are in flight, want %d and %d", gotResting, gotInFlight, resting, inFlight)
	}
	for _, priority := range m.priorities {
		if floor, _ := m.sub.Floor(priority); floors[priority] != 0 && floor > floors[priority] {
			m.t.Fatalf("lane %d has the floor %d, above its message %d", priority, floor, floors[priority])
		}
	}
}

func (m *model) checkMemory() {
	var cached, pinned, used, unstored int
	for _, pm := range m.backlog {
		if !pm.stored && pm.state != isGone && !pm.discarded {
			pinned, used, unstored = pinned+int(pm.Size), used+entrySize+int(pm.Size/pm.Shares), unstored+1
		}
	}
	pins := unstored
	for priority, l := range m.sub.lanes {
		if unstored -= len(m.sub.Unstored(uint8(priority), 0, m.sub.Tail())); l == nil {
			continue
		}
		for _, e := range l.entries {
			if e.Stored {
				cached, used = cached+int(e.Size), used+entrySize+int(e.Size)
			}
		}
		if len(l.gaps) > 2*maxGaps {
			m.t.Fatalf("lane %d has %d gaps", priority, len(l.gaps))
		}
	}
	if got := m.sub.memory; got.cached != cached || got.pinned != pinned || m.budget.Used() != used || unstored != 0 {
		m.t.Fatalf("counted %+v and %d in all, want %d cached, %d pinned and %d; Unstored misses %d", got, m.budget.Used(), cached, pinned, used, unstored)
	}
	// A single message may be pinned whatever its size.
	if cached > m.budget.Limit/cachePart || pinned > m.budget.Limit/pinPart && pins > 1 || len(m.consumers) == 0 && cached > 0 {
		m.t.Fatalf("%d bytes are cached and %d pinned for %d consumers, of a budget of %d", cached, pinned, len(m.consumers), m.budget.Limit)
	}
}

package delivery

import "strings"

// maxIdleGroups bounds the groups remembered with nothing in flight. Forgetting
// one may move it to another consumer, but cannot disturb its order.
const maxIdleGroups = 1 << 16

// groups keeps each message group with one consumer, and in order.
type groups struct {
	byName map[string]*group
	// busy counts the groups with anything taken.
	busy int
}

type group struct {
	name string
	// owner is nil from when it leaves until its last message is settled.
	owner *Consumer
	// taken counts the group's entries that are out of the lanes, and retrying
	// those among them that block the rest.
	taken, retrying int
	// The lanes and the span of positions in which cursors have passed over the group.
	skippedLanes              uint16
	firstSkipped, lastSkipped uint64
}

// admit reports whether e's group lets it go to c, and remembers where it did not.
func (gs *groups) admit(c *Consumer, e *Entry) bool {
	if e.Message.Group == "" {
		return true
	}
	g := gs.byName[e.Message.Group]
	if g == nil || g.owner == c && g.retrying == 0 {
		return true
	}
	if g.skippedLanes == 0 {
		g.firstSkipped, g.lastSkipped = e.Position, e.Position
	}
	g.skippedLanes |= 1 << e.Priority
	g.firstSkipped, g.lastSkipped = min(g.firstSkipped, e.Position), max(g.lastSkipped, e.Position)
	return false
}

// enter counts a taken entry in its group, if it has one.
func (gs *groups) enter(e *Entry) {
	if e.Message.Group == "" {
		return
	}
	if e.group = gs.byName[e.Message.Group]; e.group == nil {
		if gs.byName == nil {
			gs.byName = map[string]*group{}
		}
		e.group = &group{name: strings.Clone(e.Message.Group)}
		gs.byName[e.group.name] = e.group
	}
	if e.group.taken++; e.group.taken == 1 {
		gs.busy++
	}
}

// joinGroup makes c the owner of e's group, and reports whether it was not before.
func (s *Subscription) joinGroup(c *Consumer, e *Entry) (first bool) {
	if s.groups.enter(e); e.group == nil {
		return false
	}
	g := e.group
	first, g.owner = g.owner != c, c
	if e.Message.GroupSequence < 0 {
		// Without a selector, the owner has had everything before e in this lane.
		if c.Selector == nil && g.skippedLanes == 1<<e.Priority && g.lastSkipped <= e.Position {
			g.skippedLanes = 0
		}
		s.forgetGroup(g)
	}
	if len(s.groups.byName) > s.groups.busy+maxIdleGroups {
		s.disown(func(g *group) bool { return g.taken == 0 })
	}
	return first
}

func (s *Subscription) leaveGroup(e *Entry) {
	g := e.group
	if g == nil {
		return
	}
	e.group = nil
	if e.blocks {
		if g.retrying--; g.retrying == 0 {
			s.revisit(g)
		}
	}
	if g.taken--; g.taken == 0 {
		s.groups.busy--
		if g.owner == nil {
			s.forgetGroup(g)
		}
	}
}

// disown frees the chosen groups, each as soon as it has nothing taken.
func (s *Subscription) disown(chosen func(*group) bool) {
	for _, g := range s.groups.byName {
		if !chosen(g) {
			continue
		}
		if g.owner = nil; g.taken == 0 {
			s.forgetGroup(g)
		}
	}
}

func (s *Subscription) forgetGroup(g *group) {
	if s.groups.byName[g.name] == g {
		delete(s.groups.byName, g.name)
		s.revisit(g)
	}
}

// revisit sends the cursors back over the group's messages that they passed.
func (s *Subscription) revisit(g *group) {
	for priority := range uint8(priorities) {
		if g.skippedLanes&(1<<priority) != 0 {
			s.rewind(priority, gap{g.firstSkipped, g.lastSkipped + 1})
		}
	}
	g.skippedLanes = 0
}

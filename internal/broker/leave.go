package broker

// seenUnsure is no delivery's tag, so that each is marked as redelivered and no count grows.
const seenUnsure = SeenAll - 1

// Leave closes a consumer whose protocol cannot say how far the application got
// through what was sent ahead. All that it holds is marked as redelivered, but
// only what the client passed over counts as a further failed attempt, and after
// a crash the oldest too. Otherwise ten short visits would kill a whole window of
// healthy messages.
func (c *Consumer) Leave(crashed bool) {
	c.session.lock()
	defer c.session.unlock()
	if c.outstanding.trim(); crashed && len(c.outstanding.list) > 0 {
		c.seenThrough = max(c.seenThrough, c.outstanding.list[0].tag)
	}
	c.close(seenUnsure)
}

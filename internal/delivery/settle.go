package delivery

import "github.com/weirmq/weir/internal/store"

// End forgets a taken entry, whose ending the caller writes to the store. It
// reports whether that unblocked anything, and so calls for a Dispatch.
func (s *Subscription) End(e *Entry) (unblocked bool) {
	before := s.version
	s.dropMessage(e)
	s.untake(e)
	s.load.noteChange(e, false)
	return s.version != before
}

func (s *Subscription) untake(e *Entry) {
	e.leaveConsumer()
	s.leaveGroup(e)
	e.state = spent
	delete(s.taken, e.Position)
}

// Release takes back a delivered or claimed entry. If the attempt failed, it
// counts: the message may then wait for its retry, or be exhausted.
func (s *Subscription) Release(now int64, e *Entry, failed bool, fx *Effects) {
	if failed && s.countFailure(e, fx) || !e.Stored && e.Message == nil {
		fx.Exhausted = append(fx.Exhausted, s.Withdraw(e))
		return
	}
	if e.expired(now) {
		fx.Expired = append(fx.Expired, s.Withdraw(e))
		return
	}
	if delay := s.Policy.delayAfter(e.Attempts); failed && delay > 0 {
		s.Postpone(e, now+delay, fx)
		return
	}
	if e.NotBefore > now { // it was claimed during its retry delay
		s.awaitRetry(e)
		return
	}
	s.putBack(e)
}

// putBack returns a taken entry's message to its place in the lane.
func (s *Subscription) putBack(e *Entry) {
	s.untake(e)
	if e.Stored {
		s.lane(e.Priority).addGap(e.Position, e.Position+1)
		s.load.noteChange(e, true)
	} else {
		s.insert(&Entry{Ref: e.Ref, Message: e.Message})
	}
	e.Message = nil
	s.rewind(e.Priority, gap{e.Position, e.Position + 1})
}

// countFailure counts the attempt under way, once, and reports whether it was the last allowed.
func (s *Subscription) countFailure(e *Entry, fx *Effects) (exhausted bool) {
	if !e.counted {
		e.counted = true
		e.Attempts++
		e.noteRetry(fx)
	}
	limit := s.Policy.MaxAttempts
	if limit == 0 && !e.clientCounts {
		limit = DefaultMaxAttempts
	}
	return limit > 0 && int(e.Attempts) >= limit
}

func (e *Entry) noteRetry(fx *Effects) {
	if e.Stored {
		fx.Retried = append(fx.Retried, e.Ref)
	}
}

// Failed counts an attempt after which the consumer keeps the message to try
// again. If that was the last allowed, the entry is taken from it.
func (s *Subscription) Failed(e *Entry, fx *Effects) {
	if s.countFailure(e, fx) {
		fx.Exhausted = append(fx.Exhausted, s.Withdraw(e))
	}
}

// MarkRedelivered is for an entry that its consumer may or may not have seen. It
// raises the count from 0 to 1 and no further, and never exhausts the entry.
func (e *Entry) MarkRedelivered(fx *Effects) {
	if e.Attempts == 0 {
		e.Attempts++
		e.noteRetry(fx)
	}
}

// AttemptsIfFailed returns the count of failures, were the attempt under way to fail.
func (e *Entry) AttemptsIfFailed() int {
	if e.counted {
		return int(e.Attempts)
	}
	return int(e.Attempts) + 1
}

// Seen notes that a new attempt at a delivered entry has begun.
func (e *Entry) Seen() { e.counted = false }

// Withdraw takes an entry from its consumer and claims it for the caller.
func (s *Subscription) Withdraw(e *Entry) *Entry {
	e.leaveConsumer()
	e.state = claimed
	return e
}

// Lock marks a delivered entry as settled in a transaction. It then stays taken,
// even if its consumer leaves, until End or Unlock.
func (s *Subscription) Lock(e *Entry) {
	e.Seen()
	e.state = locked
}

// Unlock undoes Lock, or the Claim of a prepared transaction's entry, as a failed attempt.
func (s *Subscription) Unlock(now int64, e *Entry, fx *Effects) {
	if e.consumer != nil && e.consumer.Redelivers {
		e.state = delivered
		s.Failed(e, fx)
		return
	}
	s.Release(now, e, true, fx)
}

// Claim takes the waiting message at a place for the caller, who must End or
// Release it. It returns nil if the message is in flight. An entry with no
// Message is only a guess: the caller must read the store, once that has every
// earlier change, and then fill in the Ref, or End the entry if nothing is there.
func (s *Subscription) Claim(place store.Place) *Entry {
	if e := s.taken[place.Position]; e != nil && e.state == retrying {
		return s.claimRetry(e)
	} else if e != nil || place.Position >= s.tail {
		return nil
	}
	if l := s.lanes[place.Priority]; l != nil {
		if i, ok := l.find(place.Position); ok {
			return s.takeAt(l, i, claimed)
		}
	}
	e := &Entry{Ref: store.Ref{Place: place}, Stored: true}
	s.take(e, claimed)
	return e
}

// Close ends every entry in memory. The subscription must not be used again.
func (s *Subscription) Close() {
	for _, l := range s.lanes {
		for l != nil && len(l.entries) > 0 {
			s.takeAt(l, len(l.entries)-1, claimed)
		}
	}
	for _, e := range s.taken {
		s.End(e)
	}
}

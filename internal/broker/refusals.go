package broker

import "slices"

// maxRefusedRuns bounds a source's refusals. Past it the oldest two runs are
// joined, which can let a resend be stored twice, but never loses one.
const maxRefusedRuns = 32

// refusals are the runs of one source's sequence numbers that were refused, rising.
type refusals []span

type span struct{ first, last int64 }

func (r refusals) find(sequence int64) int {
	return slices.IndexFunc(r, func(in span) bool { return in.first <= sequence && sequence <= in.last })
}

func (r refusals) has(sequence int64) bool { return r.find(sequence) >= 0 }

func (r refusals) with(sequence int64) refusals {
	if r.has(sequence) {
		return r
	}
	at := len(r)
	for at > 0 && r[at-1].first > sequence {
		at--
	}
	if at > 0 && r[at-1].last == sequence-1 {
		r[at-1].last = sequence
		return r
	}
	if r = slices.Insert(r, at, span{sequence, sequence}); len(r) > maxRefusedRuns {
		r[1].first = r[0].first
		r = slices.Delete(r, 0, 1)
	}
	return r
}

// without also drops the earlier part of the run: a client repeats in order, so it has given those up.
func (r refusals) without(sequence int64) refusals {
	switch at := r.find(sequence); {
	case at < 0:
	case r[at].last == sequence:
		return slices.Delete(r, at, at+1)
	default:
		r[at].first = sequence + 1
	}
	return r
}

package amqp_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	wire "github.com/weirmq/weir/internal/codec/amqp"
)

func TestSendsAreAcceptedAfterTheirSyncWhichTheyShare(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.attachSender(0, "q")
	release, before := p.holdSyncs(), p.syncs.Load()
	p.post(wire.Transfer{}, encoded(numbered(256)...)...)
	p.quiet()
	release()
	frames := 0
	for next := uint32(0); next < 256; frames++ {
		d := expect[*wire.Disposition](p)
		p.equal([]any{d.First, d.Settled, d.State}, []any{next, true, &wire.Accepted{}})
		next = d.Last.Or(d.First) + 1
	}
	if syncs := p.syncs.Load() - before; frames > 4 || syncs > 4 {
		t.Errorf("256 sends took %d dispositions and %d syncs", frames, syncs)
	}
	p.afterPowerCut().holds("q", numbered(256)...)
}

func TestSettlingSecondWaitsForTheSync(t *testing.T) {
	r := start(t)
	r.connect(nil).send("q", "a", "b")
	p := r.open(nil).begin(wide)
	p.attachReceiver(0, "q")
	p.credit(0, 1, false)
	p.receive("a")
	release := r.holdSyncs()
	p.say(&wire.Disposition{Role: wire.RoleReceiver, State: &wire.Accepted{}})
	p.quiet()
	release()
	r.equal(expect[*wire.Disposition](p), &wire.Disposition{Settled: true, State: &wire.Accepted{}})
	r.afterPowerCut().holds("q", "b")
}

func TestFailedSyncClosesTheConnectionAndRejectsNothing(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.attachSender(0, "q")
	p.broken.Store(true)
	p.post(wire.Transfer{}, encoded("a", "b", "c")...)
	p.equal(expect[*wire.Close](p).Error.Condition, wire.ConnectionForced)
}

func TestStoppingBrokerClosesTheConnection(t *testing.T) {
	c := start(t).connect(nil)
	in := c.receiver("q", nil)
	check(c.server.Broker.Close())
	_, err := in.Receive(c.ctx, nil)
	c.equal(errors.As(err, new(*amqp.ConnError)), true)
	c.refused(err, amqp.ErrCondConnectionForced, "shutting down")
}

func marked(body string, source, sequence any) *amqp.Message {
	m := text(body)
	m.Annotations = amqp.Annotations{"x-opt-weir-source": source, "x-opt-weir-sequence": sequence}
	return m
}

func TestResendIsAcceptedAndNotRepeated(t *testing.T) {
	r := start(t)
	out := r.connect(nil).sender("q")
	check(out.Send(r.ctx, marked("a", "one", int64(1)), nil))
	check(out.Send(r.ctx, marked("b", "one", int64(2)), nil))

	r = r.afterPowerCut()
	out = r.connect(nil).sender("q")
	for i, body := range []string{"a", "b", "c"} {
		check(out.Send(r.ctx, marked(body, "one", int64(i+1)), nil))
	}
	check(out.Send(r.ctx, marked("d", "two", int64(1)), nil))
	r.holds("q", "a", "b", "c", "d")
}

func TestMessagePassedOnIsNotAResend(t *testing.T) {
	c := start(t).connect(nil)
	for i, kept := range []amqp.Annotations{nil, {"x-opt-note": "kept"}} {
		m := marked("x", "one", int64(i))
		for key, value := range kept {
			m.Annotations[key] = value
		}
		check(c.sender("first").Send(c.ctx, m, nil))
		in := c.receiver("first", nil)
		m = c.gets(in, "x")
		c.equal(m.Annotations, kept)
		check(in.AcceptMessage(c.ctx, m))
		check(in.Close(c.ctx))
		check(c.sender("second").Send(c.ctx, m, nil))
		c.holds("second", "x")
	}
}

func TestMalformedMarkIsRefused(t *testing.T) {
	c := start(t).connect(nil)
	out := c.sender("q")
	for _, mark := range [][2]any{{"one", "1"}, {"one", int64(-1)}, {"", int64(1)}, {7, int64(1)}, {strings.Repeat("s", 2000), int64(1)}} {
		c.refused(out.Send(c.ctx, marked("x", mark[0], mark[1]), nil), amqp.ErrCondInvalidField, "x-opt-weir-source")
	}
	c.holds("q")
}

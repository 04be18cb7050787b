package amqp_test

import (
	"io"
	"math"
	"strings"
	"testing"

	wire "github.com/weirmq/weir/internal/codec/amqp"
)

func TestPlainWithoutAnInitialResponseIsChallenged(t *testing.T) {
	r := start(t)
	for response, code := range map[string]uint8{"\x00ann\x00secret": wire.SASLOK, "ann": wire.SASLBadCredentials} {
		p := r.socket().exchangeHeaders(wire.ProtocolSASL)
		expect[*wire.SASLMechanisms](p)
		p.say(&wire.SASLInit{Mechanism: wire.Plain})
		expect[*wire.SASLChallenge](p)
		p.say(&wire.SASLResponse{Response: []byte(response)})
		r.equal(expect[*wire.SASLOutcome](p).Code, code)
	}
}

func TestSoleConnectionForContainer(t *testing.T) {
	r := start(t)
	sole := &wire.Open{ContainerID: "me", DesiredCapabilities: []wire.Symbol{wire.SoleConnection}}
	first, second := r.open(sole), r.socket().exchangeHeaders(wire.ProtocolAMQP)
	second.say(sole)
	failed, _ := expect[*wire.Open](second).Properties.Get("amqp:connection-establishment-failed")
	refusal := expect[*wire.Close](second).Error
	field, _ := refusal.Info.Get("invalid-field")
	r.equal([]any{failed, refusal.Condition, field}, []any{true, wire.InvalidField, wire.Symbol("container-id")})
	first.close()
	r.open(sole).begin(wide)
}

func TestIdleClientGetsEmptyFrames(t *testing.T) {
	p := start(t).open(&wire.Open{ContainerID: "idle", IdleTimeOut: 50})
	for range 3 {
		p.equal(p.next().Body, nil)
	}
}

func TestConnectionErrors(t *testing.T) {
	r := start(t)
	for _, fault := range []func(p *peer){
		func(p *peer) { p.say(&wire.Open{ContainerID: "again"}) },
		func(p *peer) { p.say(&wire.Begin{}) },
		func(p *peer) { p.channel++; p.say(&wire.End{}) },
	} {
		p := r.open(nil).begin(wide)
		fault(p)
		r.equal(expect[*wire.Close](p).Error.Condition, wire.IllegalState)
		_, err := p.frames.Read()
		r.equal(err, io.EOF)
	}
}

func TestSessionErrorsSpareTheConnection(t *testing.T) {
	p := start(t).open(nil)
	for _, fault := range []struct {
		frame wire.Composite
		want  wire.Symbol
	}{
		{&wire.Attach{Name: "twice"}, wire.HandleInUse},
		{&wire.Detach{Handle: 9}, wire.UnattachedHandle},
		{&wire.Flow{Handle: wire.Some[uint32](9)}, wire.UnattachedHandle},
		{&wire.Transfer{}, wire.NotAllowed},
	} {
		s := p.begin(wide)
		s.attachReceiver(0, "q")
		s.say(fault.frame, &wire.Detach{})
		p.equal(expect[*wire.End](s).Error.Condition, fault.want)
		s.say(&wire.End{})
	}
	p.close()
}

func TestLongErrorFitsASmallFrame(t *testing.T) {
	p := start(t).open(&wire.Open{ContainerID: "small", MaxFrameSize: wire.Some[uint32](512)}).begin(wide)
	p.say(&wire.Attach{Name: "out", Target: &wire.Target{Terminus: wire.Terminus{Address: "temp-queue://" + strings.Repeat("é", 400)}}})
	p.equal(expect[*wire.Attach](p).Target, (*wire.Target)(nil))
	p.equal(expect[*wire.Detach](p).Error.Condition, wire.NotFound)
}

func TestInterleavedAndAbortedMessages(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.attachSender(0, "q")
	p.attachSender(1, "q")
	parts := encoded("dropped", "begun first", "ended first")
	p.postPart(wire.Transfer{DeliveryID: wire.Some[uint32](0), More: true}, parts[0])
	p.postPart(wire.Transfer{Aborted: true}, nil)
	p.postPart(wire.Transfer{DeliveryID: wire.Some[uint32](1), More: true}, parts[1][:5])
	p.postPart(wire.Transfer{Handle: 1, DeliveryID: wire.Some[uint32](2), Settled: true}, parts[2])
	p.postPart(wire.Transfer{}, parts[1][5:])
	p.equal(expect[*wire.Disposition](p).First, uint32(1))
	p.holds("q", "ended first", "begun first")
}

func TestMalformedMessageIsRejectedOrDetachesItsLink(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.attachSender(0, "q")
	p.equal(p.request(wire.Transfer{}, []byte("junk")).(*wire.Rejected).Error.Condition, wire.DecodeError)
	p.post(wire.Transfer{Settled: true}, encoded("before")[0], []byte("junk"))
	p.equal(expect[*wire.Detach](p).Error.Condition, wire.DecodeError)
	p.say(&wire.Detach{Closed: true})
	p.quiet()
	p.holds("q", "before")
}

func TestSendersCreditIsRenewed(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.attachSender(0, "topic://t")
	for limit := uint32(4096); p.sent < 10_000; {
		p.post(wire.Transfer{Settled: true}, encoded(numbered(int(limit-p.sent))...)...)
		f := expect[*wire.Flow](p)
		limit = f.DeliveryCount.Value + f.LinkCredit.Value
	}
}

func TestRangeSettlesSeveralLinks(t *testing.T) {
	r := start(t)
	c, p := r.connect(nil), r.open(nil).begin(wide)
	c.send("a", numbered(3)...)
	c.send("b", numbered(3)...)
	p.attachReceiver(0, "a")
	p.attachReceiver(1, "b")
	for _, body := range numbered(3) {
		for handle := range uint32(2) {
			p.credit(handle, 1, false)
			p.receive(body)
		}
	}
	p.settle(2, 2, &wire.Released{})
	p.settle(5, 0, &wire.Accepted{})
	p.settle(1, 4, &wire.Accepted{})
	p.settle(1000, math.MaxUint32, &wire.Accepted{})
	p.close()
	r.holds("a", "m0", "m1")
	r.holds("b", "m2")
}

func TestSettlementWithNoOutcomeTakesTheDefault(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	p.connect(nil).send("a", "again")
	p.connect(nil).send("b", "once")
	p.attachReceiver(0, "a")
	p.attachReceiver(1, "b", func(a *wire.Attach) { a.Source.DefaultOutcome = &wire.Accepted{} })
	p.equal([][]string{p.drain(0, 1), p.drain(1, 1)}, [][]string{{"again"}, {"once"}})
	p.settle(0, 1, nil)
	p.equal([][]string{p.drain(0, 1), p.drain(1, 1)}, [][]string{{"again"}, nil})
}

func TestDrainsOfAnySizeKeepTheCountInStep(t *testing.T) {
	r := start(t)
	c, p := r.connect(nil), r.open(nil).begin(wide)
	p.attachReceiver(0, "q")
	for _, credit := range []uint32{1, math.MaxUint32, 5, math.MaxInt32, math.MaxInt32, 1} {
		c.send("q", "x")
		r.equal(p.drain(0, credit), []string{"x"})
	}
	c.send("q", "one", "two")
	p.credit(0, 1, false)
	p.receive("one")
	p.quiet()
}

func TestShutWindowHoldsUpOnlyItsSessionAndLosesNothing(t *testing.T) {
	r := start(t)
	c, large := r.connect(nil), strings.Repeat("x", 600<<10)
	c.send("slow", large, large, large, large, large, large)
	c.send("fast", large, large, large)
	shut := r.open(nil).begin(0)
	shut.attachReceiver(0, "slow", presettled)
	shut.credit(0, 100, false)

	open := shut.begin(wide)
	open.attachReceiver(0, "fast")
	r.equal(len(open.drain(0, 10)), 3)
	r.equal(r.backlog("slow").Ready > 0, true)
	open.close()
	r.holds("slow", large, large, large, large, large, large)
}

func TestDrainEndsAfterTheMessagesThatAWindowHeld(t *testing.T) {
	r := start(t)
	r.connect(nil).send("q", numbered(5)...)
	p := r.open(nil).begin(1)
	p.attachReceiver(0, "q")
	p.credit(0, 9, true)
	for _, body := range numbered(5) {
		p.receive(body)
		p.say(p.flow())
	}
	f := expect[*wire.Flow](p)
	r.equal([]uint32{f.DeliveryCount.Value, f.LinkCredit.Value, f.NextOutgoingID}, []uint32{9, 0, 5})
	p.quiet()
}

func TestLostConnectionCountsOnlyWhatWasSent(t *testing.T) {
	r := start(t)
	c := r.connect(nil)
	c.send("q", "sent", "held back")
	for range 3 {
		p := r.open(nil).begin(1)
		p.attachReceiver(0, "q")
		p.credit(0, 9, false)
		p.receive("sent")
		check(p.conn.Close())
		r.eventually("both are back", func() bool { return r.backlog("q").Consumers == 0 })
	}
	in := c.receiver("q", nil)
	m := r.gets(in, "sent")
	check(in.AcceptMessage(r.ctx, m))
	r.equal([]uint32{m.Header.DeliveryCount, r.gets(in, "held back").Header.DeliveryCount}, []uint32{3, 0})
}

func TestClientThatNeverReadsItsAnswersIsDropped(t *testing.T) {
	p := start(t).open(nil).begin(wide)
	attach := must(wire.AppendFrame(nil, p.channel, &wire.Attach{Name: strings.Repeat("n", 100<<10)}))
	frames := must(wire.AppendFrame(attach, p.channel, &wire.Detach{Closed: true}))
	for range 2000 {
		if _, err := p.conn.Write(frames); err != nil {
			p.equal(p.ctx.Err(), nil)
			return
		}
	}
	t.Fatal("the broker kept 200 MB of answers")
}

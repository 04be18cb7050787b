package amqp_test

import (
	"bufio"
	"math"
	"net"

	"github.com/Azure/go-amqp"

	wire "github.com/weirmq/weir/internal/codec/amqp"
)

const wide = math.MaxInt32

// peer speaks frame by frame, for what client libraries hide or never do. Its
// methods use the session on channel.
type peer struct {
	*rig
	conn    net.Conn
	in      *bufio.Reader
	frames  *wire.Reader
	channel uint16
	// window is the session's; received counts its frames, and sent its deliveries.
	window, received, sent uint32
	// counts has each receiving link's delivery-count.
	counts map[uint32]uint32
}

func (r *rig) socket() *peer {
	conn := must(net.Dial("tcp", r.server.Listen[0]))
	r.Cleanup(func() { _ = conn.Close() })
	deadline, _ := r.ctx.Deadline()
	check(conn.SetDeadline(deadline))
	in := bufio.NewReaderSize(conn, 64<<10)
	return &peer{rig: r, conn: conn, in: in, frames: wire.NewReader(in, 1<<20)}
}

func (p *peer) exchangeHeaders(layer wire.Protocol) *peer {
	must(p.conn.Write(wire.AppendProtocol(nil, layer)))
	p.equal(must(wire.ReadProtocol(p.in)), layer)
	return p
}

func (r *rig) open(request *wire.Open) *peer {
	if request == nil {
		request = &wire.Open{ContainerID: "peer"}
	}
	p := r.socket().exchangeHeaders(wire.ProtocolAMQP)
	p.frames.MaxFrameSize = request.MaxFrameSize.Or(p.frames.MaxFrameSize)
	p.say(request)
	expect[*wire.Open](p)
	return p
}

func (p *peer) say(bodies ...wire.Composite) {
	var frames []byte
	for _, body := range bodies {
		frames = must(wire.AppendFrame(frames, p.channel, body))
	}
	must(p.conn.Write(frames))
}

func (p *peer) next() wire.Frame {
	p.Helper()
	frame, err := p.frames.Read()
	if err != nil {
		p.Fatal(err)
	}
	return frame
}

func expect[T wire.Composite](p *peer) T {
	p.Helper()
	frame := p.next()
	body, ok := frame.Body.(T)
	if !ok {
		p.Fatalf("got %#v, want a %T", frame.Body, body)
	}
	return body
}

// begin returns a peer for a new session on the next channel.
func (p peer) begin(window uint32) *peer {
	p.channel, p.window, p.received, p.sent, p.counts = p.channel+1, window, 0, 0, map[uint32]uint32{}
	p.say(&wire.Begin{IncomingWindow: window, OutgoingWindow: wide})
	p.equal(expect[*wire.Begin](&p).RemoteChannel, wire.Some(p.channel))
	return &p
}

func (p *peer) close() {
	p.Helper()
	p.say(&wire.Close{})
	p.equal(expect[*wire.Close](p).Error, (*wire.Error)(nil))
}

func presettled(a *wire.Attach) { a.SndSettleMode = wire.Some(wire.SendSettled) }

func (p *peer) attachReceiver(handle uint32, address string, options ...func(*wire.Attach)) {
	p.Helper()
	request := &wire.Attach{Name: address, Handle: handle, Role: wire.RoleReceiver, Source: &wire.Source{Terminus: wire.Terminus{Address: address}}}
	for _, option := range options {
		option(request)
	}
	p.say(request)
	p.equal(expect[*wire.Attach](p).Source.Address, address)
	p.counts[handle] = 0
}

// attachSender attaches to the coordinator if the address is empty.
func (p *peer) attachSender(handle uint32, address string) {
	p.Helper()
	request := &wire.Attach{Name: address, Handle: handle, InitialDeliveryCount: wire.Some[uint32](0), Coordinator: &wire.Coordinator{}}
	if address != "" {
		request.Target, request.Coordinator = &wire.Target{Terminus: wire.Terminus{Address: address}}, nil
	}
	p.say(request)
	expect[*wire.Attach](p)
	expect[*wire.Flow](p)
}

func (p *peer) flow() *wire.Flow {
	return &wire.Flow{NextIncomingID: wire.Some(p.received), IncomingWindow: p.window, OutgoingWindow: wide}
}

func (p *peer) credit(handle, credit uint32, drain bool) {
	f := p.flow()
	f.Handle, f.DeliveryCount, f.LinkCredit, f.Drain = wire.Some(handle), wire.Some(p.counts[handle]), wire.Some(credit), drain
	p.say(f)
}

// quiet checks that the broker has nothing more to say: an echo is the next frame.
func (p *peer) quiet() {
	p.Helper()
	f := p.flow()
	f.Echo = true
	p.say(f)
	p.equal(expect[*wire.Flow](p).Handle.Set, false)
}

// finish reads the rest of a message whose first frame is given.
func (p *peer) finish(frame wire.Frame) *amqp.Message {
	p.Helper()
	var payload []byte
	for ; ; frame = p.next() {
		t, ok := frame.Body.(*wire.Transfer)
		if !ok {
			p.Fatalf("got %#v, want a transfer", frame.Body)
		}
		p.received++
		if payload = append(payload, frame.Payload...); !t.More {
			p.counts[t.Handle]++
			m := new(amqp.Message)
			check(m.UnmarshalBinary(payload))
			return m
		}
	}
}

func (p *peer) receive(bodies ...string) (last *amqp.Message) {
	p.Helper()
	for _, body := range bodies {
		last = p.finish(p.next())
		p.equal(last.Value, body)
	}
	return last
}

func (p *peer) drain(handle, credit uint32) (bodies []string) {
	p.Helper()
	limit := p.counts[handle] + credit
	for p.credit(handle, credit, true); ; {
		frame := p.next()
		if f, ok := frame.Body.(*wire.Flow); ok {
			p.equal([]any{f.DeliveryCount.Value, f.LinkCredit.Value, f.Drain}, []any{limit, uint32(0), true})
			p.counts[handle] = limit
			return bodies
		}
		bodies = append(bodies, p.finish(frame).Value.(string))
	}
}

func (p *peer) settle(first, last uint32, state wire.DeliveryState) {
	p.say(&wire.Disposition{Role: wire.RoleReceiver, First: first, Last: wire.Some(last), Settled: true, State: state})
}

// appendDelivery numbers a transfer, and cuts its payload into frames.
func (p *peer) appendDelivery(dst []byte, t *wire.Transfer, payload []byte) []byte {
	t.DeliveryID, t.DeliveryTag = wire.Some(p.sent), []byte{byte(p.sent)}
	for p.sent++; len(payload) > 0; {
		var err error
		dst, payload, err = wire.AppendTransfer(dst, p.channel, t, payload, 64<<10)
		check(err)
	}
	return dst
}

func (p *peer) post(t wire.Transfer, payloads ...[]byte) {
	var frames []byte
	for _, payload := range payloads {
		frames = p.appendDelivery(frames, &t, payload)
	}
	must(p.conn.Write(frames))
}

// postPart sends one frame just as it is given.
func (p *peer) postPart(t wire.Transfer, part []byte) {
	frame := append(must(wire.AppendFrame(nil, p.channel, &t)), part...)
	frame[1], frame[2], frame[3] = byte(len(frame)>>16), byte(len(frame)>>8), byte(len(frame))
	must(p.conn.Write(frame))
}

func encoded(bodies ...string) (payloads [][]byte) {
	for _, body := range bodies {
		payloads = append(payloads, must(text(body).MarshalBinary()))
	}
	return payloads
}

// request sends one message and returns the broker's answer to it.
func (p *peer) request(t wire.Transfer, payload []byte) wire.DeliveryState {
	p.Helper()
	p.post(t, payload)
	d := expect[*wire.Disposition](p)
	p.equal([]any{d.First, d.Settled}, []any{p.sent - 1, true})
	return d.State
}

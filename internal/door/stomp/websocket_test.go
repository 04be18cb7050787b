package stomp

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

type browser struct {
	t   *testing.T
	ctx context.Context
	*websocket.Conn
}

func (r *rig) browser(t *testing.T, protocols ...string) browser {
	server := httptest.NewServer(WebSocket(r.serve))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	conn, _, err := websocket.Dial(ctx, server.URL, &websocket.DialOptions{Subprotocols: protocols}) //nolint:bodyclose // the library closes it
	wantEqual(t, err, nil)
	t.Cleanup(func() {
		cancel()
		_ = conn.CloseNow()
		server.Close()
	})
	b := browser{t, ctx, conn}
	b.say(websocket.MessageText, "CONNECT\naccept-version:1.2\n\n\x00")
	b.hears(websocket.MessageText, "CONNECTED\n", "\n\n\x00")
	return b
}

func (b browser) say(kind websocket.MessageType, data string) {
	wantEqual(b.t, b.Write(b.ctx, kind, []byte(data)), nil)
}

func (b browser) hears(want websocket.MessageType, start, end string) {
	b.t.Helper()
	kind, data, err := b.Read(b.ctx)
	if text := string(data); kind != want || !strings.HasPrefix(text, start) || !strings.HasSuffix(text, end) || strings.Count(text, start) != 1 {
		b.t.Fatalf("got %v %q (error: %v), want %v %q...%q", kind, text, err, want, start, end)
	}
}

func (b browser) ends() {
	b.t.Helper()
	_, _, err := b.Read(b.ctx)
	wantEqual(b.t, websocket.CloseStatus(err), websocket.StatusNormalClosure)
}

func TestWebSocketHasAMessageForEachFrame(t *testing.T) {
	b := newRig(t).browser(t, "v10.stomp", "v11.stomp", "v12.stomp")
	wantEqual(t, b.Subprotocol(), "v12.stomp")
	b.say(websocket.MessageText, "SEND\ndestination:q\n\né\x00SEND\ndesti")
	b.say(websocket.MessageText, "")
	b.say(websocket.MessageBinary, "nation:q\ncontent-length:4\n\n\x00\n\n\xff\x00SUBSCRIBE\nid:1\ndestination:q\n\n\x00")
	b.hears(websocket.MessageText, "MESSAGE\n", "\n\né\x00")
	b.hears(websocket.MessageBinary, "MESSAGE\n", "\n\n\x00\n\n\xff\x00")
	b.say(websocket.MessageText, "DISCONNECT\nreceipt:bye\n\n\x00")
	b.hears(websocket.MessageText, "RECEIPT\n", "bye\n\n\x00")
	b.ends()
}

func TestWebSocketEndsWithTheBroker(t *testing.T) {
	r := newRig(t)
	b := r.browser(t)
	wantEqual(t, r.broker.Close(), nil)
	b.ends()
}

func TestALostWebSocketGivesItsMessagesBack(t *testing.T) {
	r := newRig(t)
	r.fill("held")
	b := r.browser(t, "v11.stomp")
	b.say(websocket.MessageText, "SUBSCRIBE\nid:1\nack:client\ndestination:q\n\n\x00")
	b.hears(websocket.MessageText, "MESSAGE\n", "held\x00")
	wantEqual(t, b.CloseNow(), nil)
	r.connect().subscribe("q").gets("held")
}

package main

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/coder/websocket"

	"github.com/weirmq/weir/internal/codec/stomp"
)

var toQueue = stomp.Header{Name: "destination", Value: "/queue/" + queue}

// stompClient pipelines each batch. The receipt for its last frame covers the others.
type stompClient struct {
	wire
	frames *stomp.Reader
}

func connectSTOMP(ctx context.Context, b *broker, _ string) (client, error) {
	conn, err := b.dial(ctx)
	if err != nil {
		return nil, err
	}
	return greetSTOMP(conn)
}

func connectWebSocket(ctx context.Context, b *broker, _ string) (client, error) {
	//nolint:bodyclose // the library closes it
	ws, _, err := websocket.Dial(ctx, "ws://"+b.HTTP+"/stomp", &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = ws.CloseNow() })
	return greetSTOMP(websocket.NetConn(ctx, ws, websocket.MessageText))
}

func greetSTOMP(conn net.Conn) (client, error) {
	c := &stompClient{wire: newWire(conn)}
	c.frames = stomp.NewReader(c.in)
	c.post(stomp.Connect, nil, stomp.Header{Name: "accept-version", Value: "1.2"}, stomp.Header{Name: "host", Value: "localhost"})
	err := c.call(stomp.Connected)
	c.frames.Version = stomp.V12
	return c, err
}

func (c *stompClient) post(command string, body []byte, headers ...stomp.Header) {
	c.out = stomp.AppendFrame(c.out, stomp.V12, &stomp.Frame{Command: command, Headers: headers, Body: body})
}

// call writes what was posted, and waits for the answer named.
func (c *stompClient) call(answer string) error {
	if err := c.flush(); err != nil {
		return err
	}
	_, err := c.await(answer)
	return err
}

func (c *stompClient) await(command string) (*stomp.Frame, error) {
	for {
		f, err := c.frames.Read()
		if err != nil || f.Command == command {
			return f, err
		}
		if f.Command != stomp.Beat {
			return nil, fmt.Errorf("the broker said %s %v", f.Command, f.Headers)
		}
	}
}

var receipt = stomp.Header{Name: "receipt", Value: "1"}

func (c *stompClient) send(bodies [][]byte) error {
	headers := []stomp.Header{toQueue, {Name: "persistent", Value: "true"}}
	for i, text := range bodies {
		if i == len(bodies)-1 {
			headers = append(headers, receipt)
		}
		c.post(stomp.Send, text, headers...)
	}
	return c.call(stomp.Receipt)
}

func (c *stompClient) subscribe(prefetch int) error {
	c.post(stomp.Subscribe, nil, toQueue, receipt, stomp.Header{Name: "id", Value: "1"}, stomp.Header{Name: "ack", Value: "client"},
		stomp.Header{Name: "activemq.prefetchSize", Value: strconv.Itoa(prefetch)})
	return c.call(stomp.Receipt)
}

func (c *stompClient) receive(count int, check func([]byte) error) error {
	var last string
	for range count {
		f, err := c.await(stomp.Message)
		if err == nil {
			err = check(f.Body)
		}
		if err != nil {
			return err
		}
		last = f.Get("ack")
	}
	c.post(stomp.Ack, nil, stomp.Header{Name: "id", Value: last})
	return c.flush()
}

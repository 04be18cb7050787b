package client_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/weirmq/weir/client"
)

func Example() {
	address, _, stop := startBroker() // such as "127.0.0.1:61616"
	defer stop()
	ctx := context.Background()
	c, err := client.Connect(ctx, address, nil)
	check(err)

	check(c.Send(ctx, "orders", client.Message{
		Body:       map[string]any{"item": "tea", "count": int32(3)},
		Properties: map[string]any{"region": "eu"},
	}))
	m, err := c.Receive(ctx, "orders", nil)
	check(err)
	fmt.Println(m.Body, m.Properties["region"])
	check(m.Accept(ctx))
	check(c.Close(ctx))
	// Output: map[count:3 item:tea] eu
}

func ExampleClient_SendAsync() {
	ctx := context.Background()
	c, done := connect(ctx)
	defer done()

	var all []*client.Confirmation
	for i := range 1000 {
		sent, err := c.SendAsync(ctx, "orders", client.Message{Body: fmt.Sprint("order ", i)})
		check(err)
		all = append(all, sent)
	}
	for _, sent := range all {
		check(sent.Wait(ctx))
	}
	stats, err := c.Stats(ctx, "orders")
	check(err)
	fmt.Println(stats.Ready, "are waiting")
	// Output: 1000 are waiting
}

func ExampleClient_Subscribe() {
	ctx := context.Background()
	c, done := connect(ctx)
	defer done()

	heard := make(chan any)
	_, err := c.Subscribe(ctx, "sales", func(_ context.Context, d *client.Delivery) error {
		heard <- d.Body
		return nil // an error would have it delivered again
	}, &client.SubscribeOptions{Name: "large", Durable: true, Shared: true, Selector: "amount > 1000"})
	check(err)

	check(c.Publish(ctx, "sales", client.Message{Body: "a cup", Properties: map[string]any{"amount": 4}}))
	check(c.Publish(ctx, "sales", client.Message{Body: "a boat", Properties: map[string]any{"amount": 9000}}))
	fmt.Println(<-heard)
	// Output: a boat
}

func ExampleClient_Request() {
	ctx := context.Background()
	c, done := connect(ctx)
	defer done()

	_, err := c.Listen(ctx, "split", func(ctx context.Context, request *client.Delivery) error {
		for word := range strings.FieldsSeq(fmt.Sprint(request.Body)) {
			if err := c.Reply(ctx, request, client.Message{Body: word}); err != nil {
				return err
			}
		}
		return nil
	}, nil)
	check(err)

	inTime, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	call, err := c.Request(inTime, "split", client.Message{Body: "two replies"})
	check(err)
	defer call.Close()
	for range 2 {
		reply, err := call.Next(ctx)
		check(err)
		fmt.Println(reply.Body)
	}
	// Output:
	// two
	// replies
}

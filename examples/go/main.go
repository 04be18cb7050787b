// Command go sends an order and receives it again, with the package client.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/weirmq/weir/client"
)

func main() {
	address := "127.0.0.1:61616"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	weir, err := client.Connect(ctx, address, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, weir.Close(ctx)) }()

	// Send returns once the message is on disk.
	order := client.Message{Body: `{"id": 1}`, Properties: map[string]any{"region": "eu"}}
	if err := weir.Send(ctx, "orders", order); err != nil {
		return err
	}
	fmt.Println("sent", order.Body)

	received, err := weir.Receive(ctx, "orders", nil)
	if err != nil {
		return err
	}
	fmt.Println("received", received.Body, "for", received.Properties["region"])
	// Accept last: if the program dies before this, the message is delivered again.
	return received.Accept(ctx)
}

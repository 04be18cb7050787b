package client_test

import (
	"context"
	"os"

	"github.com/weirmq/weir/client"
	"github.com/weirmq/weir/internal/server"
)

// startBroker runs an empty broker for an example.
func startBroker() (address, api string, stop func()) {
	data, err := os.MkdirTemp("", "weir-example-")
	check(err)
	s, err := server.Start(server.Config{Data: data, Listen: []string{anyPort}, HTTP: anyPort})
	check(err)
	return s.Listen[0], "http://" + s.HTTP, func() { check(s.Close()); check(os.RemoveAll(data)) }
}

// connect returns a client of an empty broker.
func connect(ctx context.Context) (c *client.Client, done func()) {
	address, api, stop := startBroker()
	c, err := client.Connect(ctx, address, &client.Options{API: api})
	check(err)
	return c, func() { check(c.Close(ctx)); stop() }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

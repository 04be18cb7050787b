package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
)

const queuePath = "/v1/destinations/" + queue

// httpClient sends each batch as one request. The bodies need no escapes, so it
// writes and searches JSON directly, which leaves the processor to the broker.
type httpClient struct {
	ctx     context.Context
	http    *http.Client
	base    string
	request []byte
	answer  bytes.Buffer
}

func newHTTPClient(ctx context.Context, b *broker) *httpClient {
	transport := &http.Transport{DisableCompression: true, WriteBufferSize: 256 << 10, ReadBufferSize: 256 << 10}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return &httpClient{ctx: ctx, http: &http.Client{Transport: transport}, base: "http://" + b.HTTP}
}

func connectHTTP(ctx context.Context, b *broker, _ string) (client, error) {
	c := newHTTPClient(ctx, b)
	return c, c.call(http.MethodGet, "/readyz", nil)
}

// call leaves the response's body in c.answer.
func (c *httpClient) call(method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	c.answer.Reset()
	if _, err = c.answer.ReadFrom(response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, &c.answer)
	}
	return err
}

// postList ends the list that c.request holds, whose last item is followed by a comma.
func (c *httpClient) postList(path string) error {
	c.request = append(c.request[:len(c.request)-1], "]}"...)
	return c.call(http.MethodPost, path, c.request)
}

func (c *httpClient) send(bodies [][]byte) error {
	c.request = append(c.request[:0], `{"messages":[`...)
	for _, text := range bodies {
		c.request = append(append(append(c.request, `{"body":"`...), text...), `"},`...)
	}
	return c.postList(queuePath + "/batch")
}

// subscribe has nothing to do, as the first poll makes the receiver.
func (c *httpClient) subscribe(int) error { return nil }

func (c *httpClient) receive(count int, check func([]byte) error) error {
	c.request = append(c.request[:0], `{"leases":[`...)
	for count > 0 {
		if err := c.call(http.MethodPost, queuePath+"/receive", fmt.Appendf(nil, `{"count":%d,"receiver":"bench"}`, count)); err != nil {
			return err
		}
		for text, rest := nextString(c.answer.Bytes(), `"body":"`); text != nil; text, rest = nextString(rest, `"body":"`) {
			if err := check(text); err != nil {
				return err
			}
			lease, _ := nextString(rest, `"lease":"`)
			c.request = append(append(append(c.request, '"'), lease...), `",`...)
			count--
		}
	}
	return c.postList("/v1/settle")
}

// nextString returns what lies between opening and the next quote, or nil.
func nextString(data []byte, opening string) (value, rest []byte) {
	_, rest, _ = bytes.Cut(data, []byte(opening))
	value, rest, _ = bytes.Cut(rest, []byte(`"`))
	return value, rest
}

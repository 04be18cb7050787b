// Package apiclient is the command line's way to the HTTP API. Its errors say what to do next.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/door/api/schema"
)

// ErrOutcomeUnknown is among the causes of an error after which a change may have been made.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// Client calls one broker.
type Client struct {
	server *url.URL
	http   *http.Client
}

// New returns a client of the broker at a URL, or at a host:port. It does not connect.
func New(server string) (*Client, error) {
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	address, err := url.Parse(strings.TrimRight(server, "/"))
	if err != nil || address.Host == "" || address.RawQuery != "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("--server (or WEIR_SERVER) must be the broker's HTTP address, such as http://127.0.0.1:8161")
	}
	return &Client{address, &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second, DisableCompression: true,
		},
		// A redirect would turn a POST into a GET, and its answer into a false success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// LogIn makes every request carry basic authentication.
func (c *Client) LogIn(user, password string) { c.server.User = url.UserPassword(user, password) }

// String is the broker's address, without credentials.
func (c *Client) String() string { return c.server.Scheme + "://" + c.server.Host + c.server.Path }

// Get reads the answer at path into result.
func (c *Client) Get(ctx context.Context, path string, result any) error {
	return c.Call(ctx, http.MethodGet, path, nil, result)
}

// Post sends request to path, and reads the answer into result.
func (c *Client) Post(ctx context.Context, path string, request, result any) error {
	return c.Call(ctx, http.MethodPost, path, request, result)
}

// Call makes one request. request and result may be nil. A result of type *string takes the JSON unparsed.
func (c *Client) Call(ctx context.Context, method, path string, request, result any) error {
	return c.call(ctx, method, path, request, "", result)
}

func (c *Client) call(ctx context.Context, method, path string, request any, key string, result any) error {
	response, err := c.open(ctx, method, path, request, key)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // only read from
	return c.read(ctx, response, result)
}

// Send is Post for messages. While the outcome is unknown it repeats the request
// for a few seconds, under a key that keeps the broker from sending twice.
// A request of type []byte is JSON already.
func (c *Client) Send(ctx context.Context, path string, request, result any) error {
	key := rand.Text()
	attempt := func() error { return c.call(ctx, http.MethodPost, path, request, key, result) }
	first := attempt()
	for pause := 100 * time.Millisecond; errors.Is(first, ErrOutcomeUnknown) && pause < 2*time.Second; pause *= 2 {
		time.Sleep(pause)
		if attempt() == nil {
			return nil
		}
	}
	return first
}

// Repair runs a repair, and tells progress of each count so far. After an error it returns the last count that it heard.
func (c *Client) Repair(ctx context.Context, path string, request schema.Repair, progress func(int)) (result schema.Repaired, err error) {
	request.Progress = true
	response, err := c.open(ctx, http.MethodPost, path, request, "")
	if err != nil {
		return result, err
	}
	defer func() { _ = response.Body.Close() }() // only read from
	if !isJSON(response) {
		return result, c.stranger(response)
	}
	for lines := json.NewDecoder(response.Body); !result.Done; progress(result.Count) {
		if err := lines.Decode(&result); err != nil {
			return result, c.broken(ctx, err)
		}
		if result.Error != nil {
			return result, &Refusal{*result.Error}
		}
	}
	return result, nil
}

func (c *Client) open(ctx context.Context, method, path string, content any, key string) (*http.Response, error) {
	data, encoded := content.([]byte)
	if !encoded && content != nil {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false) // six bytes for each < could take an XML body past the request's limit
		if err := encoder.Encode(content); err != nil {
			return nil, err
		}
		data = text.Bytes()
	}
	request, err := http.NewRequestWithContext(ctx, method, c.server.String()+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "weir-cli")
	if content != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if key != "" {
		request.Header.Set(schema.IdempotencyKey, key)
		// net/http would repeat a keyed request by itself, and report only how the repeat failed.
		request.GetBody = nil
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.broken(ctx, errors.Unwrap(err))
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }() // only read from
		return nil, c.refusal(ctx, response)
	}
	return response, nil
}

func (c *Client) read(ctx context.Context, response *http.Response, result any) error {
	var text strings.Builder
	text.Grow(int(min(max(response.ContentLength, 0), 8<<20)))
	if _, err := io.Copy(&text, response.Body); err != nil {
		return c.broken(ctx, err)
	}
	if result == nil {
		return nil
	}
	if !isJSON(response) {
		return c.stranger(response)
	}
	if unparsed, ok := result.(*string); ok {
		*unparsed = text.String()
		return nil
	}
	if err := json.Unmarshal([]byte(text.String()), result); err != nil {
		return fmt.Errorf("cannot read the answer of %v: %w", c, err)
	}
	return nil
}

func isJSON(response *http.Response) bool {
	return strings.Contains(response.Header.Get("Content-Type"), "json")
}

// broken describes a request that got no whole answer.
func (c *Client) broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if network, ok := errors.AsType[*net.OpError](err); ok && (network.Op == "dial" || network.Op == "proxyconnect") {
		return fmt.Errorf("cannot reach %v: %w\nStart a broker with \"weir serve\", or give its HTTP address with --server or WEIR_SERVER", c, network.Err)
	}
	return uncertain{fmt.Errorf("no answer from %v: %w\nCheck that the broker still runs, and that this is its HTTP port", c, err)}
}

func (c *Client) stranger(response *http.Response) error {
	return fmt.Errorf("%v answered %q, and not as Weir's API does\nCheck --server or WEIR_SERVER", c, response.Status)
}

func (c *Client) refusal(ctx context.Context, response *http.Response) error {
	refusal := new(Refusal)
	var err error = refusal
	if c.read(ctx, response, &refusal.Problem) != nil || refusal.Detail == "" {
		err = c.stranger(response)
	}
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		refusal.Detail = cmp.Or(refusal.Detail, fmt.Sprintf("%v wants a user and a password that it knows", c))
		refusal.Hint = "Give --user or WEIR_USER, and the password in WEIR_PASSWORD or at the prompt."
		return refusal
	case refusal.Code == schema.CodeOutcomeUnknown, refusal.Code == "" && response.StatusCode >= http.StatusInternalServerError:
		// The second is a proxy's answer, which says nothing of what the broker did.
		return uncertain{err}
	}
	return err
}

// uncertain marks an error as ErrOutcomeUnknown, and leaves its words alone.
type uncertain struct{ error }

func (u uncertain) Unwrap() []error { return []error{u.error, ErrOutcomeUnknown} }

// Refusal is the broker's own account of a failure.
type Refusal struct{ schema.Problem }

func (r *Refusal) Error() string {
	lines := []string{r.Detail}
	for _, fault := range r.Errors {
		if !strings.Contains(r.Detail, fault.Message) {
			lines = append(lines, fault.Location+": "+fault.Message)
		}
	}
	// The broker's usual hints are for the authors of requests.
	hint := r.Hint
	if r.Code == schema.CodeNotFound {
		hint = `"weir ls" lists the destinations, and "weir stats TOPIC" a topic's subscriptions.`
	} else if strings.Contains(hint, "openapi.json") {
		hint = ""
	}
	return strings.TrimSpace(strings.Join(append(lines, hint), "\n"))
}

// Query returns a query string of the names and values given in turn, without the empty ones.
func Query(pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return "?" + query.Encode()
}

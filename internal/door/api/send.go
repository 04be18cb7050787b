package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/message"
)

func (a *API) addSending() {
	raw := operation("send-raw", "POST "+destinationPath+"/messages", "Send the request's body as a message")
	raw.Description = "Text, JSON, XML and form content types, or none, make a text message, which must be UTF-8. Any other makes a bytes message."
	raw.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"*/*": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}}}
	route(a, raw, a.sendRaw)
	route(a, reading[schema.Outgoing](a, operation("send", "POST "+destinationPath+"/send", "Send a message described in JSON")), a.sendOne)
	route(a, reading[schema.Batch](a, operation("send-batch", "POST "+destinationPath+"/batch", "Send several messages, all or none")), a.sendBatch)
	request := operation("request", "POST "+destinationPath+"/request", "Send a message and wait for its reply")
	route(a, writing[schema.Message](a, reading[schema.Request](a, request), jsonType), a.request)
}

func (a *API) send(s *broker.Session, k *Keyed, d *decoder, m *message.Message) (*answer[schema.Sent], error) {
	err := a.sendOnce(s, k, d.to, func(mark broker.Mark) error {
		return broker.Await(func(done broker.Done) error { return s.Send(m, mark, nil, done) })
	})
	if err != nil {
		return nil, err
	}
	return answerWith(schema.Sent{ID: strconv.FormatUint(m.ID, 10)}), nil
}

type rawInput struct {
	Keyed
	Type          string        `query:"type"`
	Property      []string      `query:"property,explode" doc:"NAME=VALUE, a string property. Repeat it for more."`
	CorrelationID string        `query:"correlation_id"`
	ReplyTo       string        `query:"reply_to"`
	Group         string        `query:"group"`
	Persistent    bool          `query:"persistent" default:"true"`
	Priority      int           `query:"priority" default:"4" minimum:"0" maximum:"9"`
	Delay         durationParam `query:"delay" doc:"How long before it may be delivered, such as 30s."`
	TTL           durationParam `query:"ttl" doc:"How long it lives once it may be delivered."`
}

func (a *API) sendRaw(ctx context.Context, s *broker.Session, in *rawInput) (*answer[schema.Sent], error) {
	x := exchangeOf(ctx)
	if !utf8.ValidString(in.Type + "," + in.CorrelationID + "," + in.ReplyTo + "," + in.Group + "," + strings.Join(in.Property, ",")) {
		return nil, invalid("a value in the query is not UTF-8")
	}
	properties := message.Map{}
	for _, pair := range in.Property {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, invalid("property is %.80q, and must be NAME=VALUE", pair)
		}
		properties = append(properties, message.Field{Name: name, Value: value})
	}
	d := newDecoder(s, in.Destination)
	m, err := d.message(&schema.Outgoing{
		Content: schema.Content{
			Type: in.Type, CorrelationID: in.CorrelationID, ReplyTo: in.ReplyTo, Group: in.Group, Properties: json.RawMessage(body.AppendJSON(nil, properties)),
		},
		Persistent: &in.Persistent, Priority: &in.Priority, Delay: in.Delay.value, TTL: in.TTL.value,
	})
	if err != nil {
		return nil, err
	}
	data, err := x.read(nil, broker.MaxMessageSize)
	if err != nil {
		return nil, err
	}
	if m.Body, err = rawBody(x.contentType, data); err != nil {
		return nil, err
	}
	in.note(data)
	in.note([]byte(x.r.URL.RawQuery))
	return a.send(s, &in.Keyed, d, m)
}

func rawBody(contentType string, data []byte) (message.Body, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // one that is malformed counts as none
	group, subtype, _ := strings.Cut(mediaType, "/")
	syntax := subtype[strings.LastIndexByte(subtype, '+')+1:]
	if group != "text" && !slices.Contains([]string{"", "json", "xml", "x-www-form-urlencoded"}, syntax) {
		return body.Bytes(data), nil
	}
	if !utf8.Valid(data) || strings.HasPrefix(strings.ToLower(parameters["charset"]), "utf-16") {
		return message.Body{}, hinted(invalid("the body is not UTF-8 text"), "Convert it, or send it as bytes with Content-Type: application/octet-stream.")
	}
	return message.Body{Kind: message.TextBody, Data: data}, nil
}

func (a *API) sendOne(ctx context.Context, s *broker.Session, in *Keyed) (*answer[schema.Sent], error) {
	var out schema.Outgoing
	if err := exchangeOf(ctx).readJSON(&out, schema.MaxSendBytes, in.note); err != nil {
		return nil, err
	}
	d := newDecoder(s, in.Destination)
	m, err := d.message(&out)
	if err != nil {
		return nil, err
	}
	return a.send(s, in, d, m)
}

// batchReader reads the array of a schema.Batch, and stops at the first message too many.
type batchReader struct {
	decoder  *decoder
	messages []*message.Message
}

func (b *batchReader) UnmarshalJSONFrom(tokens *jsontext.Decoder) error {
	if start, err := tokens.ReadToken(); err != nil {
		return err
	} else if start.Kind() != '[' {
		return invalid("messages must be an array")
	}
	var out schema.Outgoing
	for tokens.PeekKind() != ']' {
		if len(b.messages) == schema.MaxCount {
			return problem(http.StatusRequestEntityTooLarge, "a batch has at most %d messages", schema.MaxCount)
		}
		out = schema.Outgoing{}
		if err := jsonv2.UnmarshalDecode(tokens, &out); err != nil {
			return err
		}
		m, err := b.decoder.message(&out)
		if err != nil {
			return located(err, "body.messages[%d]", len(b.messages))
		}
		b.messages = append(b.messages, m)
	}
	_, err := tokens.ReadToken()
	return err
}

func (a *API) sendBatch(ctx context.Context, s *broker.Session, in *Keyed) (*answer[schema.SentBatch], error) {
	var batch struct {
		Reader batchReader `json:"messages"`
	}
	batch.Reader.decoder = newDecoder(s, in.Destination)
	if err := exchangeOf(ctx).readJSON(&batch, schema.MaxSendBytes, in.note); err != nil {
		return nil, err
	}
	messages := batch.Reader.messages
	if len(messages) == 0 {
		return nil, invalid("the batch has no messages")
	}
	err := a.sendOnce(s, in, batch.Reader.decoder.to, func(mark broker.Mark) error { return sendTogether(s, messages, mark) })
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(messages))
	for i, m := range messages {
		ids[i] = strconv.FormatUint(m.ID, 10)
	}
	return answerWith(schema.SentBatch{IDs: ids}), nil
}

func sendTogether(s *broker.Session, messages []*message.Message, mark broker.Mark) error {
	tx, err := s.Begin()
	if err != nil {
		return err
	}
	for i, m := range messages {
		if err := s.Send(m, mark, tx, nil); err != nil {
			_ = s.Rollback(tx, nil) // it fails only if the transaction has ended already
			return located(err, "body.messages[%d]", i)
		}
		mark.Sequence++
	}
	return broker.Await(func(done broker.Done) error { return s.Commit(tx, done) })
}

func (a *API) request(ctx context.Context, s *broker.Session, in *Named) (*huma.StreamResponse, error) {
	x := exchangeOf(ctx)
	var request schema.Request
	if err := x.readJSON(&request, schema.MaxSendBytes, nil); err != nil {
		return nil, err
	}
	wait, err := waitOf(request.Wait)
	if err != nil {
		return nil, err
	}
	m, err := newDecoder(s, in.Destination).message(&request.Outgoing)
	if err != nil {
		return nil, err
	}
	// ActiveMQ's clients expect the name to be the owner's connection and a number.
	replies := message.Destination{Kind: message.TempQueue, Name: a.sharedName + ":" + strconv.FormatInt(a.lastRequest.Add(1), 10)}
	if m.ReplyTo = replies; m.CorrelationID == "" {
		m.CorrelationID = rand.Text() // many responders copy it, and some need one
	}
	if err := s.CreateDestination(replies, nil); err != nil {
		return nil, err
	}
	defer func() { _ = s.DeleteDestination(replies, nil) }() // it fails only when the broker stops
	rc, err := a.openReceiver(s, source{Target: broker.Target{Destination: replies}}, "", "")
	if err != nil {
		return nil, err
	}
	defer rc.close()
	if err := broker.Await(func(done broker.Done) error { return s.Send(m, broker.Mark{}, nil, done) }); err != nil {
		return nil, err
	}
	got, err := rc.collect(ctx, 1, wait)
	if err != nil {
		return nil, err
	}
	if len(got) == 0 {
		return nil, problem(http.StatusGatewayTimeout, "no reply came within %v; the request was sent as message %d", wait, m.ID)
	}
	return byHand(func() {
		_ = x.writeJSON(func(dst []byte) []byte { // a client that has gone cannot be told
			return appendMessage(dst, &shown{Message: got[0].Message}, request.Exact)
		})
	}), nil
}

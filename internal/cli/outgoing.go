package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/broker"
	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/cli/textfile"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

// outgoingFlags describe a message, for send and request.
type outgoingFlags struct {
	Destination string   `arg:"" name:"dest" complete:"destination" help:"A queue such as orders, or a topic such as topic://prices."`
	Body        argument `arg:"" optional:"" help:"The body. Without it, --file or standard input gives the body."`

	File  string `short:"f" placeholder:"FILE" help:"Read the body from a file."`
	Map   bool   `xor:"kind" help:"The body is a JSON object, to be sent as a typed map."`
	Bytes bool   `xor:"kind" help:"Send the body as bytes, exactly as it is."`

	Type          string         `placeholder:"T" help:"The message's type (JMSType)."`
	Property      []property     `short:"p" sep:"none" placeholder:"K=V" help:"A string property; may be repeated. K:TYPE=V gives a boolean, byte, short, int, long, float or double."`
	CorrelationID string         `placeholder:"ID" help:"What ties it to other messages (JMSCorrelationID)."`
	Group         string         `placeholder:"NAME" help:"Messages of a group go to one consumer, in order (JMSXGroupID)."`
	Priority      *int           `placeholder:"N" help:"From 0 to 9; the higher goes first (default: 4)."`
	Delay         units.Duration `placeholder:"D" help:"How long before it may be delivered, such as 30s or 2h."`
	TTL           units.Duration `placeholder:"D" help:"How long it may then wait before it expires."`
	Transient     bool           `help:"Do not store it. A restart of the broker loses it."`
}

// argument keeps the very bytes that were typed, and tells an empty argument from none.
type argument struct {
	text  string
	given bool
}

// Decode implements kong.MapperValue.
func (a *argument) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("body")
	*a = argument{token.String(), true}
	return err
}

func (f *outgoingFlags) check() error {
	if f.Body.given && f.File != "" {
		return errors.New("give the body as an argument or with --file, not both")
	}
	if f.Priority != nil && (*f.Priority < 0 || *f.Priority > 9) {
		return errors.New("--priority must be from 0 to 9")
	}
	return nil
}

// headers returns the message but for its body.
func (f *outgoingFlags) headers() schema.Outgoing {
	m := schema.Outgoing{Priority: f.Priority, Delay: f.Delay, TTL: f.TTL}
	m.Type, m.CorrelationID, m.Group = f.Type, f.CorrelationID, f.Group
	if f.Transient {
		m.Persistent = new(false)
	}
	if f.Map {
		m.Kind = schema.KindMap
	} else if f.Bytes {
		m.Kind = schema.KindBytes
	}
	values, types := map[string]any{}, map[string]string{}
	for _, p := range f.Property {
		values[p.name], types[p.name] = p.value, p.kind
	}
	if len(values) > 0 {
		// Each value is a string, a boolean or a finite number.
		m.Properties, _ = json.Marshal(values)
		m.PropertyTypes, _ = json.Marshal(types)
	}
	return m
}

// source opens the body's input, and returns what errors should call it.
func (f *outgoingFlags) source(s *session) (io.ReadCloser, string, error) {
	switch {
	case f.Body.given:
		return io.NopCloser(strings.NewReader(f.Body.text)), "the body", nil
	case f.File != "":
		return s.open(f.File)
	}
	return s.open("-")
}

func (f *outgoingFlags) decode(in io.Reader) io.Reader {
	if f.Bytes {
		return in
	}
	return textfile.Decode(in)
}

// message reads the whole input as one message's body.
func (f *outgoingFlags) message(ctx context.Context, s *session) (schema.Outgoing, error) {
	m := f.headers()
	in, name, err := f.source(s)
	if err != nil {
		return m, err
	}
	defer func() { _ = in.Close() }() // only read from
	data, err := terminal.Await(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(f.decode(in), broker.MaxMessageSize+1)) })
	if err != nil {
		return m, err
	}
	if len(data) > broker.MaxMessageSize {
		return m, fmt.Errorf("%s is larger than a message may be, %v\nSplit it, or send each line with --lines", name, units.Size(broker.MaxMessageSize))
	}
	if m.Body, err = f.appendBody(nil, data); err != nil {
		return m, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
}

// appendBody appends a body as the API takes it.
func (f *outgoingFlags) appendBody(dst, data []byte) ([]byte, error) {
	switch {
	case f.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"'), nil
	case !textfile.IsText(data):
		return dst, fmt.Errorf("%w; save it as UTF-8, or send it as it is with --bytes", textfile.ErrNotText)
	case !f.Map:
		return body.AppendJSONString(dst, data), nil
	case !json.Valid(data):
		_, err := body.FromJSON(data)
		return dst, fmt.Errorf("--map needs a JSON object: %w", err)
	case bytes.TrimSpace(data)[0] != '{':
		return dst, errors.New(`--map needs a JSON object, such as {"id": 1}`)
	}
	return append(dst, data...), nil
}

// property is K=V, or K:TYPE=V.
type property struct {
	name, kind string
	value      any
}

// Decode implements kong.MapperValue.
func (p *property) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("property")
	if err != nil {
		return err
	}
	key, text, found := strings.Cut(token.String(), "=")
	p.name, p.kind = key, "string"
	if colon := strings.LastIndexByte(key, ':'); colon >= 0 {
		p.name, p.kind = key[:colon], key[colon+1:]
	}
	if !found || p.name == "" || !utf8.ValidString(token.String()) {
		return fmt.Errorf("%q is not a property such as region=eu or count:int=3", token.String())
	}
	bits := map[string]int{"byte": 8, "short": 16, "int": 32, "long": 64, "float": 32, "double": 64}[p.kind]
	switch p.kind {
	case "string":
		p.value = text
	case "boolean":
		p.value, err = strconv.ParseBool(text)
	case "byte", "short", "int", "long":
		p.value, err = strconv.ParseInt(text, 10, bits)
	case "float", "double":
		var number float64
		if number, err = strconv.ParseFloat(text, bits); math.IsNaN(number) || math.IsInf(number, 0) {
			err = strconv.ErrRange
		}
		p.value = number
	default:
		return fmt.Errorf("%q is not a type; there are string, boolean, byte, short, int, long, float and double. If it is part of the name, write %s:string=", p.kind, key)
	}
	if err != nil {
		return fmt.Errorf("%q is not a value of the type %s", text, p.kind)
	}
	return nil
}

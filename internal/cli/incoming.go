package cli

import (
	"bytes"
	"encoding/base64"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/cli/terminal"
	"github.com/weirmq/weir/internal/door/api/schema"
)

type rawFlag struct {
	Raw bool `help:"Print bodies exactly, with no line break added."`
}

func (f rawFlag) format(s *session) messageFormat {
	return messageFormat{json: s.json, raw: f.Raw, toTerminal: terminal.Is(s.out)}
}

// messageFormat prints a schema.Message straight from the API's JSON, which is on one
// line already. That keeps numbers exact, and costs a fraction of decoding it.
type messageFormat struct{ json, raw, toTerminal bool }

// appendMessage appends a message's output, and returns its lease too.
func (f messageFormat) appendMessage(dst []byte, message gjson.Result) (_ []byte, lease string, err error) {
	start := len(dst)
	if f.json {
		dst, lease = appendObject(dst, message)
	} else {
		dst, lease, err = appendPlainBody(dst, message)
	}
	if err != nil {
		return dst[:start], lease, fmt.Errorf("cannot read message %s: %w", message.Get("id").Str, err)
	}
	if f.toTerminal {
		dst = append(dst[:start], terminal.Block(string(dst[start:]))...)
	}
	if f.json || !f.raw && !bytes.HasSuffix(dst[start:], []byte("\n")) {
		dst = append(dst, '\n')
	}
	return dst, lease, nil
}

// appendObject leaves out the lease, which is spent by the time anyone reads it,
// and fills in the fields that scripts count on.
func appendObject(dst []byte, message gjson.Result) (_ []byte, lease string) {
	noBody, noType, noProperties := `"body":null,`, `"type":"",`, `"properties":{},`
	dst = append(dst, '{')
	for key, value := range message.ForEach {
		switch key.Str {
		case "lease":
			lease = value.Str
			continue
		case "body":
			noBody = ""
		case "type":
			noType = ""
		case "properties":
			noProperties = ""
		}
		dst = append(append(dst, key.Raw...), ':')
		dst = append(append(dst, value.Raw...), ',')
	}
	dst = append(append(append(dst, noBody...), noType...), noProperties...)
	dst[len(dst)-1] = '}'
	return dst, lease
}

// appendPlainBody appends text and bytes as they were sent, and any other body as JSON.
func appendPlainBody(dst []byte, message gjson.Result) (_ []byte, lease string, err error) {
	var kind, raw string
	var body gjson.Result
	for key, value := range message.ForEach {
		switch key.Str {
		case "lease":
			lease = value.Str
		case "kind":
			kind = value.Str
		case "raw":
			raw = value.Str
		case "body":
			body = value
		}
	}
	switch {
	case raw != "":
		dst, err = base64.StdEncoding.AppendDecode(dst, []byte(raw))
	case kind == schema.KindBytes || kind == schema.KindObject:
		dst, err = base64.StdEncoding.AppendDecode(dst, []byte(body.Str))
	case kind == schema.KindText:
		dst = append(dst, body.Str...)
	case kind != schema.KindNone:
		dst = append(dst, body.Raw...)
	}
	return dst, lease, err
}

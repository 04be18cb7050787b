package api

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

const (
	// transferTimeout bounds the reading of a request, and each write of a response.
	transferTimeout = 2 * time.Minute
	// pageBytes is the size of messages after which a response takes no more.
	pageBytes = 4 << 20
	// maxPooledBytes is also the most that is allocated on a client's word alone.
	maxPooledBytes = 4 * pageBytes
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// withBuffer lends use an empty buffer, and keeps the one that it returns.
func withBuffer(use func([]byte) []byte) {
	kept := buffers.Get().(*[]byte)
	if *kept = use((*kept)[:0]); cap(*kept) <= maxPooledBytes {
		buffers.Put(kept)
	}
}

// read appends the request's body to dst.
func (x *exchange) read(dst []byte, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return problem(http.StatusRequestEntityTooLarge, "the request is larger than %v", units.Size(limit))
	}
	if x.r.ContentLength > limit {
		return dst, tooLarge()
	}
	if encoding := cmp.Or(x.r.Header.Get("Content-Encoding"), "identity"); encoding != "identity" {
		return dst, hinted(invalid("the Content-Encoding %.40q is not supported", encoding), "Send the body as it is.")
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout)) // if the connection is gone, the read says so
	buffer := bytes.NewBuffer(dst)
	buffer.Grow(int(min(max(x.r.ContentLength, 0), maxPooledBytes/2)) + bytes.MinRead)
	_, err := buffer.ReadFrom(http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return dst, tooLarge()
	}
	if err != nil {
		return dst, invalid("the request was cut short: %v", err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return buffer.Bytes(), nil
}

// readJSON decodes the request in one pass, where huma would take three. inspect, if set, sees its bytes.
func (x *exchange) readJSON(into any, limit int64, inspect func([]byte)) (err error) {
	withBuffer(func(data []byte) []byte {
		if data, err = x.read(data, limit); err != nil {
			return data
		}
		if inspect != nil {
			inspect(data)
		}
		if err = jsonv2.Unmarshal(withoutByteOrderMark(data), into, jsonv2.RejectUnknownMembers(true)); err != nil {
			err = decodingProblem(err)
		}
		return data
	})
	return err
}

// decodingProblem words a decoder's error without Go's types.
func decodingProblem(err error) *schema.Problem {
	if p, ok := errors.AsType[*schema.Problem](err); ok {
		return p
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return invalid("invalid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*jsonv2.SemanticError](err)
	if !ok {
		return invalid("invalid JSON: %v", err)
	}
	location := "body"
	for token := range semantic.JSONPointer.Tokens() {
		if _, err := strconv.Atoi(token); err == nil {
			location += "[" + token + "]"
		} else {
			location += "." + token
		}
	}
	cause := cmp.Or(semantic.Err, errors.New("the value has the wrong type"))
	return located(invalid("%.200s", strings.TrimPrefix(cause.Error(), "json: ")), "%.200s", location)
}

// write sends data at once, and fails if the client has gone.
func (x *exchange) write(data []byte) error {
	control := http.NewResponseController(x.w)
	_ = control.SetWriteDeadline(time.Now().Add(transferTimeout)) // if the connection is gone, the write says so
	if _, err := x.w.Write(data); err != nil {
		return err
	}
	return control.Flush()
}

// writeJSON sends a whole response that build appends.
func (x *exchange) writeJSON(build func([]byte) []byte) (err error) {
	withBuffer(func(data []byte) []byte {
		data = append(build(data), '\n')
		x.w.Header().Set("Content-Type", jsonType)
		x.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		err = x.write(data)
		return data
	})
	return err
}

// durationParam is a units.Duration in a query, where huma would take that for a number.
type durationParam struct{ value units.Duration }

func (d *durationParam) UnmarshalText(text []byte) error { return d.value.UnmarshalText(text) }

func waitOf(wait *units.Duration) (time.Duration, error) {
	if wait == nil {
		return schema.DefaultWait, nil
	}
	if time.Duration(*wait) > schema.MaxWait {
		return 0, hinted(invalid("wait is %v, and the limit is %v", *wait, units.Duration(schema.MaxWait)), "Wait for less, and ask again.")
	}
	return time.Duration(*wait), nil
}

func leaseOf(lease units.Duration) (time.Duration, error) {
	if time.Duration(lease) > schema.MaxLease {
		return 0, hinted(invalid("lease is %v, and the limit is %v", lease, units.Duration(schema.MaxLease)), "Take a shorter lease, and extend it.")
	}
	return cmp.Or(time.Duration(lease), schema.DefaultLease), nil
}

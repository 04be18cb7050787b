package body_test

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

func TestAppendJSON(t *testing.T) {
	for want, value := range map[string]any{
		`{"z":null,"a\"":[true]}`:           message.Map{{Name: "z"}, {Name: `a"`, Value: []any{true}}},
		`{"<":"a & b"}`:                     message.Map{{Name: "<", Value: "a & b"}},
		`[-1,2,3,9007199254740993]`:         []any{int8(-1), int16(2), int32(3), int64(9007199254740993)},
		`[1.0,0.1,-0.0,1e+21,1e-07]`:        []any{1.0, float32(0.1), math.Copysign(0, -1), 1e21, 1e-7},
		`["NaN","Infinity","-Infinity"]`:    []any{math.NaN(), math.Inf(1), float32(math.Inf(-1))},
		`["AP8=","é","` + "\uFFFD" + `\n"]`: []any{[]byte{0, 255}, message.Char('é'), "\xFF\n"},
	} {
		if got := string(body.AppendJSON(nil, value)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFromJSON(t *testing.T) {
	for text, want := range map[string]any{
		"\uFEFF {\"z\": 1, \"a\": [], \"z\": {}}\r\n": message.Map{{Name: "z", Value: message.Map{}}, {Name: "a", Value: []any{}}},
		`[2147483647, 2147483648, 1.0, 1e2]`:          []any{int32(2147483647), int64(2147483648), 1.0, 100.0},
		`[9007199254740993, 10000000000000000000]`:    []any{int64(9007199254740993), 1e19},
		`["\ud83d\ude00", null, false]`:               []any{"😀", nil, false},
		" 5\n":                                        int32(5),
	} {
		if got := must(body.FromJSON([]byte(text))); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v", text, got)
		}
	}
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestFromJSONRefusals(t *testing.T) {
	for text, want := range map[string]string{
		``: "unexpected end", `{"a":1,}`: "at byte 8", `1 2`: "at byte 3", "\"\xFF\"": "not UTF-8", `[1e999]`: "too large",
		`[18446744073709551615]`: "would lose digits", nested(message.MaxDepth + 1): "more than 64 deep", nested(1_000_000): "depth",
	} {
		if _, err := body.FromJSON([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,2.5e3,"\u00e9\\",null,true],"b":{}}`))
	f.Add([]byte(nested(message.MaxDepth)))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := body.FromJSON(data)
		if err != nil {
			return
		}
		stored := must(body.Decode(must(body.Stream([]any{value})))).([]any)[0]
		text := body.AppendJSON(nil, stored)
		if !json.Valid(text) || !utf8.Valid(text) || !reflect.DeepEqual(must(body.FromJSON(text)), value) {
			t.Errorf("%q came back as %q", data, text)
		}
	})
}

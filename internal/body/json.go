package body

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/weirmq/weir/internal/message"
)

// AppendJSON appends a typed value as JSON in valid UTF-8. Maps keep their
// order, a float always has a point or an exponent, and bytes become base64.
// JSON has no NaN or infinity, so those become "NaN", "Infinity" and "-Infinity".
// It panics for a value that is not a typed value.
func AppendJSON(dst []byte, value any) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, v)
	case int8:
		return strconv.AppendInt(dst, int64(v), 10)
	case int16:
		return strconv.AppendInt(dst, int64(v), 10)
	case int32:
		return strconv.AppendInt(dst, int64(v), 10)
	case int64:
		return strconv.AppendInt(dst, v, 10)
	case float32:
		return appendFloat(dst, float64(v), 32)
	case float64:
		return appendFloat(dst, v, 64)
	case message.Char:
		return AppendJSONString(dst, string(rune(v)))
	case string:
		return AppendJSONString(dst, v)
	case []byte:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v), '"')
	case message.Map:
		return appendObject(dst, v)
	case []any:
		return appendArray(dst, v)
	default:
		panic(fmt.Sprintf("body: %T is not a typed value", value))
	}
}

// AppendJSONString appends text as a JSON string, with only the escapes that JSON needs.
func AppendJSONString[T string | []byte](dst []byte, text T) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // bytes that are not UTF-8 are replaced
	return dst
}

func appendObject(dst []byte, fields message.Map) []byte {
	dst = append(dst, '{')
	for i, field := range fields {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendJSON(append(AppendJSONString(dst, field.Name), ':'), field.Value)
	}
	return append(dst, '}')
}

func appendArray(dst []byte, items []any) []byte {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendJSON(dst, item)
	}
	return append(dst, ']')
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// FromJSON reads JSON as a typed value. An object becomes a message.Map in the
// order written; a name given twice takes its last value. A number with no point
// or exponent becomes an int32 or an int64 if it fits; any other, a float64.
// A whole number that would lose digits that way is refused, since it is often an id.
func FromJSON(data []byte) (any, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return nil, errors.New("invalid JSON: the text is not UTF-8")
	}
	// gjson's own check recurses without a bound, and gives no reason.
	if !json.Valid(data) {
		err := json.Unmarshal(data, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("invalid JSON at byte %d: %w", syntax.Offset, err)
		}
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	return typedValue(gjson.ParseBytes(data), 0)
}

func typedValue(parsed gjson.Result, depth int) (any, error) {
	switch {
	case parsed.Type == gjson.Number:
		return typedNumber(parsed)
	case parsed.Type != gjson.JSON:
		return parsed.Value(), nil
	case depth == message.MaxDepth:
		return nil, fmt.Errorf("JSON values nest more than %d deep", message.MaxDepth)
	case parsed.IsObject():
		return typedMap(parsed, depth+1)
	default:
		return typedList(parsed, depth+1)
	}
}

func typedNumber(parsed gjson.Result) (any, error) {
	whole, err := strconv.ParseInt(parsed.Raw, 10, 64)
	switch {
	case err == nil && whole == int64(int32(whole)):
		return int32(whole), nil
	case err == nil:
		return whole, nil
	case math.IsInf(parsed.Num, 0):
		return nil, fmt.Errorf("the JSON number %.40s is too large", parsed.Raw)
	case !strings.ContainsAny(parsed.Raw, ".eE") && strconv.FormatFloat(parsed.Num, 'f', -1, 64) != parsed.Raw:
		return nil, fmt.Errorf("the JSON number %.40s is too large for a long, and would lose digits; send it as a string", parsed.Raw)
	default:
		return parsed.Num, nil
	}
}

func typedMap(object gjson.Result, depth int) (any, error) {
	fields, places := message.Map{}, map[string]int{}
	for name, parsed := range object.ForEach {
		value, err := typedValue(parsed, depth)
		if err != nil {
			return nil, err
		}
		if place, repeated := places[name.Str]; repeated {
			fields[place].Value = value
			continue
		}
		places[name.Str] = len(fields)
		fields = append(fields, message.Field{Name: name.Str, Value: value})
	}
	return fields, nil
}

func typedList(array gjson.Result, depth int) (any, error) {
	items := []any{}
	for _, parsed := range array.ForEach {
		item, err := typedValue(parsed, depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

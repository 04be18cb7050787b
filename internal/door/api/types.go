package api

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

// typesOf names the types in a value that its JSON does not imply, in the value's
// own shape. It returns nil if there are none.
func typesOf(value any) any {
	switch v := value.(type) {
	case int8:
		return "byte"
	case int16:
		return "short"
	case int64:
		return "long"
	case float32:
		return "float"
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return "double"
		}
	case message.Char:
		return "char"
	case []byte:
		return "bytes"
	case message.Map:
		var types message.Map
		for _, field := range v {
			if named := typesOf(field.Value); named != nil {
				types = append(types, message.Field{Name: field.Name, Value: named})
			}
		}
		if types != nil {
			return types
		}
	case []any:
		types := make([]any, len(v))
		for i, item := range v {
			types[i] = typesOf(item)
		}
		if slices.ContainsFunc(types, func(named any) bool { return named != nil }) {
			return types
		}
	}
	return nil
}

// readTyped reads JSON, and gives its values the types that typesOf would name.
func readTyped(values, types []byte) (any, error) {
	value, err := body.FromJSON(values)
	if err != nil || types == nil {
		return value, err
	}
	named, err := body.FromJSON(types)
	if err != nil {
		return nil, err
	}
	return withTypes(value, named)
}

func withTypes(value, types any) (_ any, err error) {
	switch types := types.(type) {
	case nil:
		return value, nil
	case string:
		return convert(value, types)
	case message.Map:
		if fields, ok := value.(message.Map); ok {
			return fields, typeFields(fields, types)
		}
	case []any:
		if items, ok := value.([]any); ok && len(types) <= len(items) {
			for i, named := range types {
				if items[i], err = withTypes(items[i], named); err != nil {
					return nil, fmt.Errorf("item %d: %w", i, err)
				}
			}
			return items, nil
		}
	}
	return nil, errors.New("the types do not have the shape of the values")
}

func typeFields(fields, types message.Map) (err error) {
	places := make(map[string]int, len(fields))
	for i, field := range fields {
		places[field.Name] = i
	}
	for _, named := range types {
		i, found := places[named.Name]
		if !found {
			return fmt.Errorf("%.80q has a type but no value", named.Name)
		}
		if fields[i].Value, err = withTypes(fields[i].Value, named.Value); err != nil {
			return fmt.Errorf("%.80q: %w", named.Name, err)
		}
	}
	return nil
}

// convert also takes a number written as a string, which is how JavaScript keeps a long exact.
func convert(value any, name string) (converted any, err error) {
	text, isString := value.(string)
	if value == nil {
		return nil, nil
	}
	if !isString {
		text = string(body.AppendJSON(nil, value))
	}
	fits := true
	switch name {
	case "boolean":
		converted, fits = text == "true", text == "true" || text == "false"
	case "byte":
		converted, err = parseWhole[int8](text, 8)
	case "short":
		converted, err = parseWhole[int16](text, 16)
	case "int":
		converted, err = parseWhole[int32](text, 32)
	case "long":
		converted, err = parseWhole[int64](text, 64)
	case "float":
		var wide float64
		wide, err = strconv.ParseFloat(text, 32)
		converted = float32(wide)
	case "double":
		converted, err = strconv.ParseFloat(text, 64)
	case "char":
		codes := utf16.Encode([]rune(text))
		if fits = isString && len(codes) == 1; fits {
			converted = message.Char(codes[0])
		}
	case "string":
		converted, fits = text, isString
	case "bytes":
		fits = isString
		converted, err = base64.StdEncoding.DecodeString(text)
	default:
		return nil, fmt.Errorf("%.40q is not one of the types boolean, byte, short, int, long, float, double, char, string and bytes", name)
	}
	if err != nil || !fits {
		return nil, fmt.Errorf("%.40s does not fit the type %s", text, name)
	}
	return converted, nil
}

func parseWhole[T int8 | int16 | int32 | int64](text string, bits int) (T, error) {
	n, err := strconv.ParseInt(text, 10, bits)
	return T(n), err
}

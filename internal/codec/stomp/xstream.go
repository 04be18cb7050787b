package stomp

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/weirmq/weir/internal/body"
	"github.com/weirmq/weir/internal/message"
)

// element is a value as XStream writes it for ActiveMQ, named for its Java type:
//
//	<map><entry><string>name</string><int>5</int></entry></map>
//
// Its JSON is the same tree, with neighbours of one name joined in an array.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
	// scalar is what JSON shows in place of Text.
	scalar any
}

func branch(name string, children ...element) element {
	return element{XMLName: xml.Name{Local: name}, Children: children, scalar: ""}
}

func leaf(name string, value any) element {
	text := valueText(value)
	if strings.HasSuffix(text, "Inf") && name != "string" && name != "byte-array" {
		text = strings.TrimPrefix(text, "+") + "inity"
	}
	return element{XMLName: xml.Name{Local: name}, Text: text, scalar: value}
}

func elementOf(value any) element {
	switch v := value.(type) {
	case message.Map:
		e := branch("map")
		for _, field := range v {
			e.Children = append(e.Children, branch("entry", elementOf(field.Name), elementOf(field.Value)))
		}
		return e
	case []any:
		e := branch("list")
		for _, item := range v {
			e.Children = append(e.Children, elementOf(item))
		}
		return e
	case string:
		return leaf("string", v)
	case bool:
		return leaf("boolean", v)
	case int8:
		return leaf("byte", v)
	case int16:
		return leaf("short", v)
	case int32:
		return leaf("int", v)
	case int64:
		return leaf("long", v)
	case float32:
		return leaf("float", v)
	case float64:
		return leaf("double", v)
	case message.Char:
		return leaf("char", v)
	case []byte:
		return leaf("byte-array", v)
	default:
		return branch("null")
	}
}

func (e element) xml() ([]byte, error) {
	if !e.fitsXML() {
		return nil, errors.New("its map has a control character, which XML cannot carry")
	}
	return xml.MarshalIndent(e, "", "  ")
}

func (e element) fitsXML() bool {
	return !strings.ContainsFunc(e.Text, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }) &&
		!slices.ContainsFunc(e.Children, func(child element) bool { return !child.fitsXML() })
}

func (e element) json() []byte {
	return body.AppendJSON(nil, message.Map{{Name: e.XMLName.Local, Value: e.jsonValue()}})
}

func (e element) jsonValue() any {
	if len(e.Children) == 0 {
		return e.scalar
	}
	var fields message.Map
	for _, child := range e.Children {
		name := child.XMLName.Local
		at := slices.IndexFunc(fields, func(field message.Field) bool { return field.Name == name })
		if at < 0 {
			at, fields = len(fields), append(fields, message.Field{Name: name, Value: []any(nil)})
		}
		fields[at].Value = append(fields[at].Value.([]any), child.jsonValue())
	}
	for i, field := range fields {
		if values := field.Value.([]any); len(values) == 1 && field.Name != "entry" {
			fields[i].Value = values[0]
		}
	}
	return fields
}

// elementsIn undoes jsonValue, for one field.
func elementsIn(name string, value any) []element {
	switch v := value.(type) {
	case []any:
		var elements []element
		for _, item := range v {
			elements = append(elements, elementsIn(name, item)...)
		}
		return elements
	case message.Map:
		e := branch(name)
		for _, field := range v {
			e.Children = append(e.Children, elementsIn(field.Name, field.Value)...)
		}
		// JSON writers may reorder an object, but an entry's key is always its string.
		if name == "entry" && len(e.Children) == 2 && e.Children[0].XMLName.Local != "string" {
			slices.Reverse(e.Children)
		}
		return []element{e}
	case nil:
		return []element{branch(name)}
	default:
		return []element{leaf(name, v)}
	}
}

// mapFromJSON reads XStream's form, or else takes a plain object as it is.
func mapFromJSON(data []byte) (message.Map, error) {
	value, err := body.FromJSON(data)
	if err != nil {
		return nil, err
	}
	object, ok := value.(message.Map)
	if !ok {
		return nil, errors.New("the JSON is not an object")
	}
	if len(object) == 1 && object[0].Name == "map" {
		if roots := elementsIn("map", object[0].Value); len(roots) == 1 && roots[0].isMap() {
			return roots[0].fields(0)
		}
	}
	return object, nil
}

func mapFromXML(data []byte) (message.Map, error) {
	var root element
	if err := xml.Unmarshal(data, &root); err != nil {
		return nil, fmt.Errorf("invalid XML: %w", err)
	}
	return root.fields(0)
}

func (e element) isMap() bool {
	return strings.HasSuffix(e.XMLName.Local, "map") && strings.TrimSpace(e.Text) == "" &&
		!slices.ContainsFunc(e.Children, func(child element) bool { return child.XMLName.Local != "entry" })
}

func (e element) fields(depth int) (message.Map, error) {
	if !e.isMap() {
		return nil, fmt.Errorf("the element %.64q is not a map of entries", e.XMLName.Local)
	}
	fields := make(message.Map, len(e.Children))
	for i, entry := range e.Children {
		if len(entry.Children) != 2 || entry.Children[0].XMLName.Local != "string" {
			return nil, fmt.Errorf("entry %d is not a string and a value", i+1)
		}
		value, err := entry.Children[1].value(depth + 1)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		fields[i] = message.Field{Name: entry.Children[0].Text, Value: value}
	}
	return fields, nil
}

func (e element) value(depth int) (value any, err error) {
	if depth > message.MaxDepth {
		return nil, fmt.Errorf("values nest more than %d deep", message.MaxDepth)
	}
	switch e.XMLName.Local {
	case "map", "linked-hash-map":
		return e.fields(depth)
	case "list":
		items := make([]any, len(e.Children))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = e.Children[i].value(depth + 1)
		}
		return items, err
	}
	if value, err = parseScalar(e.XMLName.Local, e.Text); err != nil || len(e.Children) > 0 {
		return nil, fmt.Errorf("%.64q cannot be read as the type %.64q", e.Text, e.XMLName.Local)
	}
	return value, nil
}

func parseScalar(kind, text string) (any, error) {
	switch bare := strings.TrimSpace(text); kind {
	case "string":
		return text, nil
	case "null":
		return nil, nil
	case "boolean":
		return strconv.ParseBool(bare)
	case "byte":
		n, err := strconv.ParseInt(bare, 10, 8)
		return int8(n), err
	case "short":
		n, err := strconv.ParseInt(bare, 10, 16)
		return int16(n), err
	case "int":
		n, err := strconv.ParseInt(bare, 10, 32)
		return int32(n), err
	case "long":
		return strconv.ParseInt(bare, 10, 64)
	case "float":
		f, err := strconv.ParseFloat(bare, 32)
		return float32(f), err
	case "double":
		return strconv.ParseFloat(bare, 64)
	case "byte-array":
		return base64.StdEncoding.DecodeString(bare)
	case "char":
		if units := utf16.Encode([]rune(text)); len(units) == 1 {
			return message.Char(units[0]), nil
		}
	}
	return nil, errors.ErrUnsupported
}

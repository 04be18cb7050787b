//go:build interop

package matrix

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/test/weirtest"
)

type object = map[string]any

func decode[T any](data []byte) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return must(value, err)
}

func plain(typed string) any {
	switch kind, text := split(typed); kind {
	case "null":
		return nil
	case "boolean":
		return text == "true"
	case "string", "char", "bytes":
		return text
	default:
		return json.Number(text)
	}
}

// implied names the JMS type of a JSON value that has none stated.
func implied(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case json.Number:
		if n, err := v.Int64(); err != nil {
			return "double"
		} else if n != int64(int32(n)) {
			return "long"
		}
		return "int"
	}
	return "string"
}

// toJSON returns typed values as an object or an array, and the types that JSON does not imply.
func toJSON(typed map[string]string, asArray bool) (values, types any) {
	byName, kinds := object{}, object{}
	for name, value := range typed {
		byName[name] = plain(value)
		if kind, _ := split(value); kind != implied(byName[name]) {
			kinds[name] = kind
		}
	}
	if !asArray {
		return byName, kinds
	}
	var items, itemKinds []any
	for i := range len(typed) {
		items, itemKinds = append(items, byName[strconv.Itoa(i)]), append(itemKinds, kinds[strconv.Itoa(i)])
	}
	return items, itemKinds
}

// addJSON is the reverse of toJSON.
func (n note) addJSON(prefix string, values, types any) {
	kinds := named(types)
	for name, value := range named(values) {
		kind, _ := kinds[name].(string)
		if kind = cmp.Or(kind, implied(value)); value == nil {
			value = ""
		}
		n[prefix+name] = fmt.Sprintf("%s:%v", kind, value)
	}
}

func named(values any) object {
	if byName, ok := values.(object); ok {
		return byName
	}
	items, _ := values.([]any)
	byIndex := object{}
	for i, item := range items {
		byIndex[strconv.Itoa(i)] = item
	}
	return byIndex
}

// noteOf reads a message as the API and `weir receive --json` give it.
func noteOf(data []byte) note {
	m := decode[object](data)
	n := note{"queue": strings.TrimPrefix(fmt.Sprint(m["destination"]), "queue://")}
	for _, key := range []string{"kind", "correlation-id", "type", "reply-to", "group", "priority", "persistent"} {
		n[key] = fmt.Sprint(m[strings.ReplaceAll(key, "-", "_")])
	}
	if at, err := time.Parse(time.RFC3339, fmt.Sprint(m["expires_at"])); err == nil {
		n["expires"] = fmt.Sprint(at.UnixMilli())
	}
	n.addJSON(property, m["properties"], m["property_types"])
	if text, ok := m["body"].(string); ok {
		n["body"] = text
	} else if n["kind"] == "json" {
		n["kind"], n["body"] = "text", string(decode[map[string]json.RawMessage](data)["body"])
	} else {
		n.addJSON(entry, m["body"], m["body_types"])
	}
	return n
}

func post(t *testing.T, broker *weirtest.Server, path string, request object) []byte {
	t.Helper()
	response, err := http.Post("http://"+broker.HTTP+"/v1/"+path, "application/json", bytes.NewReader(must(json.Marshal(request))))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", path, response.Status, answer)
	}
	return answer
}

func sendHTTP(t *testing.T, broker *weirtest.Server, notes []note) {
	for _, n := range notes {
		m := object{
			"kind": n["kind"], "correlation_id": n["correlation-id"], "type": n["type"], "reply_to": n["reply-to"],
			"group": n["group"], "priority": json.Number(n["priority"]), "ttl": lifetime.String(),
		}
		m["properties"], m["property_types"] = toJSON(n.values(property), false)
		if body, ok := n["body"]; ok {
			m["body"] = body
		} else if n["kind"] != "none" {
			m["body"], m["body_types"] = toJSON(n.values(entry), n["kind"] == "stream")
		}
		post(t, broker, "destinations/"+n["queue"]+"/send", m)
	}
}

func receiveHTTP(t *testing.T, broker *weirtest.Server, due []note) (notes []note) {
	for _, n := range due {
		answer := post(t, broker, "destinations/"+n["queue"]+"/receive", object{"count": 2})
		for _, m := range decode[struct{ Messages []json.RawMessage }](answer).Messages {
			notes = append(notes, noteOf(m))
			post(t, broker, "settle", object{"leases": []any{decode[object](m)["lease"]}})
		}
	}
	return notes
}

// fitCLI leaves text without a NUL, bytes, and maps of the types that JSON implies.
func fitCLI(n note) bool {
	maps.DeleteFunc(n, func(key, value string) bool {
		kind, _ := split(value)
		return strings.HasPrefix(key, entry) && kind != implied(plain(value))
	})
	return slices.Contains([]string{"text", "bytes", "map"}, n["kind"]) && !strings.Contains(n["body"], "\x00")
}

func weir(t *testing.T, broker *weirtest.Server, input string, args ...string) string {
	t.Helper()
	return weirtest.Run(t, ".", input, slices.Concat([]string{weirtest.Binary(t)}, args, []string{"--server", "http://" + broker.HTTP})...)
}

func sendCLI(t *testing.T, broker *weirtest.Server, notes []note) {
	for _, n := range notes {
		args, input := []string{"send", n["queue"], "--ttl", lifetime.String()}, n["body"]
		for _, header := range []string{"correlation-id", "type", "reply-to", "group", "priority"} {
			args = append(args, "--"+header, n[header])
		}
		for name, value := range n.values(property) {
			args = append(args, "--property", name+":"+strings.Replace(value, ":", "=", 1))
		}
		switch n["kind"] {
		case "bytes":
			args, input = append(args, "--bytes"), string(must(base64.StdEncoding.DecodeString(input)))
		case "map":
			body, _ := toJSON(n.values(entry), false)
			args, input = append(args, "--map"), string(must(json.Marshal(body)))
		}
		weir(t, broker, input, args...)
	}
}

func receiveCLI(t *testing.T, broker *weirtest.Server, due []note) (notes []note) {
	for _, n := range due {
		notes = append(notes, noteOf([]byte(weir(t, broker, "", "receive", n["queue"], "--json"))))
	}
	return notes
}

// Package definitions reads and writes the file of "weir apply" and "weir export".
package definitions

import (
	"encoding"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weirmq/weir/internal/cli/textfile"
	"github.com/weirmq/weir/internal/door/api/schema"
	"github.com/weirmq/weir/internal/units"
)

// File is what a definitions file says, and where it says it. Read checks its form, and the broker its meaning.
type File struct {
	schema.Definitions
	// places has the node of each location that the API may name, such as body.queues[2].retention.
	places   map[string]textfile.Node
	mistakes []error
}

// Read parses a definitions file. An error names the file and the line of each mistake.
func Read(name string, in io.Reader) (*File, error) {
	root, err := textfile.ReadYAML(name, in)
	if err != nil {
		return nil, err
	}
	f := &File{places: map[string]textfile.Node{}}
	top := f.mapping("body", root, "queues", "topics")
	for location, node := range top.items("queues") {
		f.Queues = append(f.Queues, f.destination(location, node))
	}
	for location, node := range top.items("topics") {
		f.Topics = append(f.Topics, f.destination(location, node, "subscriptions"))
	}
	return f, errors.Join(f.mistakes...)
}

func (f *File) destination(location string, node textfile.Node, moreKeys ...string) schema.Definition {
	keys := []string{"name", "max_attempts", "retry_delay", "retry_backoff", "max_retry_delay", "dead_letter", "retention"}
	m := f.mapping(location, node, append(keys, moreKeys...)...)
	d := schema.Definition{Name: m.name(), Settings: schema.Settings{
		MaxAttempts:   (*int)(optional[whole](m, "max_attempts")),
		RetryDelay:    optional[units.Duration](m, "retry_delay"),
		RetryBackoff:  (*float64)(optional[number](m, "retry_backoff")),
		MaxRetryDelay: optional[units.Duration](m, "max_retry_delay"),
		DeadLetter:    m.text("dead_letter"),
		Retention:     optional[units.Duration](m, "retention"),
	}}
	for location, node := range m.items("subscriptions") {
		sub := f.mapping(location, node, "name", "where")
		d.Subscriptions = append(d.Subscriptions, schema.Subscription{Name: sub.name(), Where: sub.text("where")})
	}
	return d
}

// Locate turns the faults that the broker found into an error that names their lines. It returns nil if it knows none of them.
func (f *File) Locate(faults []schema.Fault) error {
	var located []error
	for _, fault := range faults {
		// The broker names an entry, and begins its message with the key at fault.
		key, _, _ := strings.Cut(fault.Message, " ")
		if strings.HasPrefix(fault.Message, "invalid selector") {
			key = "where"
		}
		for _, location := range []string{fault.Location + "." + key, fault.Location} {
			if node, known := f.places[location]; known {
				located = append(located, node.Errorf("%s", fault.Message))
				break
			}
		}
	}
	return errors.Join(located...)
}

// Write writes definitions in the form that Read reads.
func Write(out io.Writer, definitions schema.Definitions) error {
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(definitions), encoder.Close())
}

// mapping is one level of the file. Its methods note mistakes and carry on, so that one run reports them all.
type mapping struct {
	file     *File
	location string
	fields   map[string]textfile.Node
	broken   bool
}

func (f *File) mapping(location string, node textfile.Node, keys ...string) mapping {
	fields, err := node.Fields(keys...)
	f.note(err)
	f.places[location] = node
	for key, field := range fields {
		f.places[location+"."+key] = field
	}
	return mapping{f, location, fields, err != nil}
}

func (f *File) note(err error) {
	const most = 20
	if err != nil && len(f.mistakes) < most {
		f.mistakes = append(f.mistakes, err)
	}
}

// items yields each item of a list, with its location.
func (m mapping) items(key string) iter.Seq2[string, textfile.Node] {
	items, err := m.fields[key].Items()
	m.file.note(err)
	return func(yield func(string, textfile.Node) bool) {
		for i, item := range items {
			if !yield(fmt.Sprintf("%s.%s[%d]", m.location, key, i), item) {
				return
			}
		}
	}
}

func (m mapping) text(key string) string {
	text, err := m.fields[key].Text()
	m.file.note(err)
	return text
}

func (m mapping) name() string {
	if _, given := m.fields["name"]; !given && !m.broken {
		m.file.note(m.file.places[m.location].Errorf("this entry needs a name"))
	}
	return m.text("name")
}

func optional[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](m mapping, key string) *T {
	text := m.text(key)
	if text == "" {
		return nil
	}
	value := new(T)
	if err := P(value).UnmarshalText([]byte(text)); err != nil {
		m.file.note(m.fields[key].Errorf("%s: %w", key, err))
	}
	return value
}

// whole and number are read as decimals, where YAML would cut 2.5 to 2 and take 010 for 8.
type (
	whole  int
	number float64
)

func (w *whole) UnmarshalText(text []byte) error {
	value, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil {
		return fmt.Errorf("%q is not a whole number such as 6", text)
	}
	*w = whole(value)
	return nil
}

func (n *number) UnmarshalText(text []byte) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return fmt.Errorf("%q is not a number such as 2 or 1.5", text)
	}
	*n = number(value)
	return nil
}

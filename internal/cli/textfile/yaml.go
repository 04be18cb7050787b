package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxYAML = 16 << 20

// Node is a value in a YAML file. The zero Node is one that the file leaves out.
type Node struct {
	file string
	// label is what an error calls the value.
	label string
	line  int
	value yaml.Node
}

// ReadYAML parses a file of one YAML document. name is what errors call the file.
func ReadYAML(name string, in io.Reader) (Node, error) {
	root := Node{file: name, label: "the file", line: 1}
	text, err := io.ReadAll(io.LimitReader(Decode(in), maxYAML+1))
	if err != nil {
		return root, err
	}
	if len(text) > maxYAML {
		return root, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxYAML>>20)
	}
	lines := bytes.Split(text, []byte("\n"))
	if bad := slices.IndexFunc(lines, func(line []byte) bool { return !IsText(line) }); bad >= 0 {
		return root, Node{file: name, line: bad + 1}.Errorf("this line is %w; save the file as UTF-8", ErrNotText)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return root, root.relocate(err, lines)
		}
		next := root.child(root.label, document.Content[0].Line, document.Content[0])
		if next.IsEmpty() {
			continue
		}
		if !root.IsEmpty() {
			return root, next.Errorf(`a second document begins here; remove the "---" and join the two`)
		}
		root = next
	}
}

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)
	oddSpace  = regexp.MustCompile(`^ *\t|(^ *|[:-])\x{a0}`)
)

// relocate gives an error of the YAML library the form of all others. Given the file's
// lines, it also points out spaces that look right and are not, which the library never does.
func (n Node) relocate(err error, lines [][]byte) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return n.Errorf("%w", err)
	}
	if line, err := strconv.Atoi(parts[1]); err == nil {
		n.line = line
	}
	// The library may notice a line early, or a line late.
	for i := max(n.line-2, 0); i < min(n.line+1, len(lines)); i++ {
		if oddSpace.Match(lines[i]) {
			return n.Errorf("invalid YAML: %s; line %d has a tab or a no-break space where YAML needs plain spaces", parts[2], i+1)
		}
	}
	return n.Errorf("invalid YAML: %s", parts[2])
}

func (n Node) child(label string, line int, value *yaml.Node) Node {
	return Node{n.file, label, line, *cmp.Or(value.Alias, value)}
}

// Errorf returns an error that names the node's file and line.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", n.file, n.line, fmt.Errorf(format, args...))
}

// IsEmpty reports whether the value is left out or null.
func (n Node) IsEmpty() bool { return n.value.IsZero() || n.value.ShortTag() == "!!null" }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.value.Kind == yaml.SequenceNode }

// Text returns a single value as it is written, or "" for one that is left out.
// A key with no value is a mistake, such as a template's unset variable leaves.
func (n Node) Text() (string, error) {
	switch {
	case n.value.IsZero():
		return "", nil
	case n.value.Kind != yaml.ScalarNode:
		return "", n.Errorf("%s must be a single value", n.label)
	case n.IsEmpty() || n.value.Value == "":
		return "", n.Errorf("%s has no value; give it one, or remove it", n.label)
	}
	return n.value.Value, nil
}

// Items returns the items of a list.
func (n Node) Items() ([]Node, error) {
	if !n.IsList() && !n.IsEmpty() {
		return nil, n.Errorf(`%s must be a list, with "- " before each item`, n.label)
	}
	items := make([]Node, len(n.value.Content))
	for i, item := range n.value.Content {
		items[i] = n.child("an item of "+n.label, item.Line, item)
	}
	return items, nil
}

// Fields returns the values of a mapping, whose keys must all be known.
func (n Node) Fields(known ...string) (map[string]Node, error) {
	if n.IsEmpty() {
		return nil, nil
	}
	if n.value.Kind != yaml.MappingNode {
		return nil, n.Errorf(`%s must have keys and values, such as "%s: ..."`, n.label, known[0])
	}
	// The library resolves merge keys, and refuses a key that is given twice.
	var values map[string]yaml.Node
	if err := n.value.Decode(&values); err != nil {
		return nil, n.relocate(err, nil)
	}
	keyLines := map[string]int{}
	for pair := range slices.Chunk(n.value.Content, 2) {
		keyLines[pair[0].Value] = pair[0].Line
	}
	fields := map[string]Node{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := values[key]
		fields[key] = n.child(key, cmp.Or(keyLines[key], value.Line), &value)
		if !slices.Contains(known, key) {
			return nil, fields[key].Errorf("unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
	return fields, nil
}

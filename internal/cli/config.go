package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// config is the file of serve's --config: YAML whose keys are its flags' names.
// A flag, and then its variable, overrule it.
type config map[string]yaml.Node

func loadConfig(file io.Reader) (kong.Resolver, error) {
	var values config
	if err := yaml.NewDecoder(file).Decode(&values); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the configuration file: %w", err)
	}
	return values, nil
}

// Validate implements kong.Resolver.
func (c config) Validate(app *kong.Application) error {
	var known []string
	for _, command := range app.Children {
		for _, flag := range command.Flags {
			if command.Name == "serve" && flag.Name != "config" {
				known = append(known, flag.Name)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if !slices.Contains(known, key) {
			return fmt.Errorf("line %d of the configuration file has the unknown setting %q; there are %s", c[key].Line, key, strings.Join(known, ", "))
		}
	}
	return nil
}

// Resolve implements kong.Resolver.
func (c config) Resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	node, set := c[flag.Name]
	if !set || slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	if node.Kind == yaml.ScalarNode {
		return node.Value, nil
	}
	var list []string
	if err := node.Decode(&list); err != nil {
		return nil, fmt.Errorf("the configuration file: %w", err)
	}
	return strings.Join(list, ","), nil
}

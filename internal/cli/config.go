package cli

import (
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/weirmq/weir/internal/cli/textfile"
)

// config is the file of serve's --config: YAML whose keys are its flags' names.
// A flag, and then its variable, overrule it.
type config struct{ root textfile.Node }

func loadConfig(in io.Reader) (kong.Resolver, error) {
	name := "the configuration file"
	if file, ok := in.(*os.File); ok {
		name = file.Name()
	}
	root, err := textfile.ReadYAML(name, in)
	return config{root}, err
}

// Validate implements kong.Resolver. It finds mistakes in settings that were overruled too.
func (c config) Validate(app *kong.Application) error {
	_, err := c.values(serveOf(app))
	return err
}

// Resolve implements kong.Resolver. It leaves mistakes to Validate, whose errors kong does not blame on a flag.
func (c config) Resolve(ctx *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
		return nil, nil
	}
	values, _ := c.values(ctx.Selected())
	return values[flag.Name], nil
}

// values returns what the file sets, as it would be typed after each of the command's flags.
func (c config) values(command *kong.Node) (map[string]any, error) {
	flags := slices.DeleteFunc(slices.Clone(command.Flags), func(flag *kong.Flag) bool { return flag.Name == "config" })
	var names []string
	for _, flag := range flags {
		names = append(names, flag.Name)
	}
	fields, err := c.root.Fields(names...)
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for _, flag := range flags {
		if node, given := fields[flag.Name]; given {
			if values[flag.Name], err = flagValue(flag, node); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

func flagValue(flag *kong.Flag, node textfile.Node) (string, error) {
	items := []textfile.Node{node}
	if node.IsList() && flag.IsSlice() {
		items, _ = node.Items() // it is a list
	}
	texts := make([]string, len(items))
	for i, item := range items {
		var err error
		if texts[i], err = item.Text(); err != nil {
			return "", err
		}
	}
	text := strings.Join(texts, ",")
	if text == "" {
		return "", node.Errorf("%s is an empty list; give it an item, or remove it", flag.Name)
	}
	if flag.Enum != "" && !flag.EnumMap()[text] {
		return "", node.Errorf("%s is %q, and must be one of %s", flag.Name, text, strings.Join(flag.EnumSlice(), ", "))
	}
	trial := kong.Scan().PushTyped(text, kong.FlagValueToken)
	if err := flag.Parse(trial, reflect.New(flag.Target.Type()).Elem()); err != nil {
		return "", node.Errorf("%w", err)
	}
	return text, nil
}

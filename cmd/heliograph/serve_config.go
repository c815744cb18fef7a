package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

const configFlag = "config"

// BeforeResolve has the file of --config supply the flags that neither an argument nor a variable gives.
func (c *serveCommand) BeforeResolve(ctx *kong.Context) (err error) {
	flags := map[string]*kong.Flag{}
	for _, flag := range ctx.Selected().Flags {
		flags[flag.Name] = flag
	}
	path, _ := ctx.FlagValue(flags[configFlag]).(string)
	if delete(flags, configFlag); path == "" {
		return nil
	}
	if c.configText, err = os.ReadFile(path); err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	settings, err := parseConfig(c.configText, flags)
	if err != nil {
		return fmt.Errorf("--config %s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if text := settings[flag.Name]; text != "" && !slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) {
			return text, nil
		}
		return nil, nil
	}))
	return nil
}

// parseConfig returns each setting as it would be written in an argument.
func parseConfig(text []byte, flags map[string]*kong.Flag) (map[string]string, error) {
	var values map[string]yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(text))
	if err := documents.Decode(&values); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("it must be YAML with a line such as \"min-copies: 2\" for each flag: %w", err)
	}
	if err := documents.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has more than one YAML document")
	}
	// A file that a tool has left empty would found a site of one.
	if len(values) == 0 {
		return nil, errors.New("it has no setting")
	}
	settings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value, flag := values[name], flags[name]
		if flag == nil || flag.Hidden {
			return nil, fmt.Errorf("line %d: serve has no flag %q%s", value.Line, name, suggestion(name, maps.Keys(flags)))
		}
		text, err := argumentOf(&value)
		if err == nil && text != "" {
			// kong would parse it too, but its error would not name the file.
			err = flag.Parse(kong.Scan().PushTyped(text, kong.FlagValueToken), reflect.New(flag.Target.Type()).Elem())
		}
		if err == nil && text != "" && flag.Enum != "" && !flag.EnumMap()[text] {
			err = fmt.Errorf("%s must be one of %s, not %q", name, flag.Enum, text)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", value.Line, err)
		}
		settings[name] = text
	}
	return settings, nil
}

// argumentOf writes a list as A,B and a mapping as NAME=A,NAME=B.
func argumentOf(value *yaml.Node) (string, error) {
	var items []string
	switch value.Kind {
	case yaml.SequenceNode:
		if err := value.Decode(&items); err != nil {
			return "", err
		}
	case yaml.MappingNode:
		var pairs map[string]string
		if err := value.Decode(&pairs); err != nil {
			return "", err
		}
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			items = append(items, name+"="+pairs[name])
		}
	default:
		var text string
		err := value.Decode(&text)
		return text, err
	}
	return kong.JoinEscaped(items, ','), nil
}

// configHasChanged reports whether the file differs from the one that the node started with.
func (c *serveCommand) configHasChanged() bool {
	if c.Config == "" {
		return false
	}
	text, err := os.ReadFile(c.Config)
	return err != nil || !bytes.Equal(text, c.configText)
}

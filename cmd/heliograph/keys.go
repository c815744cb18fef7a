package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

// treeArgument is the first argument of every command on a tree.
type treeArgument struct {
	Tree string `arg:"" help:"The tree's name."`
}

type keyArguments struct {
	treeArgument
	Key string `arg:"" help:"The key. Put -- first if it, or the value, starts with a hyphen."`
}

type freshness struct {
	Stale bool `help:"Read one node's own copy, even with no primary. It may lack recent writes."`
}

func (f freshness) getOptions() []kv.GetOption {
	if f.Stale {
		return []kv.GetOption{kv.Stale()}
	}
	return nil
}

type valueArguments struct {
	keyArguments
	Value string `arg:"" optional:"" default:"-" help:"The value. With none, or -, it is read from standard input."`
}

type putCommand struct {
	valueArguments
	TTL       *time.Duration `placeholder:"DURATION" help:"Remove the key after this long, such as 30s or 12h."`
	Lease     *kv.LeaseID    `placeholder:"ID" help:"Remove the key when this lease ends."`
	IfAbsent  bool           `xor:"condition" help:"Only if the key does not exist."`
	IfVersion *kv.Version    `xor:"condition" placeholder:"VERSION" help:"Only if the key has this version."`
	Site      connection     `embed:""`
}

func (c *putCommand) Run(ctx context.Context) error {
	value, err := c.value(ctx)
	if err != nil {
		return err
	}
	var options []kv.PutOption
	if c.TTL != nil {
		options = append(options, kv.TTL(*c.TTL))
	}
	if c.Lease != nil {
		options = append(options, kv.WithLease(*c.Lease))
	}
	if c.IfAbsent {
		options = append(options, kv.IfAbsent())
	}
	if c.IfVersion != nil {
		options = append(options, kv.IfVersion(*c.IfVersion))
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		result, err := client.Tree(c.Tree).Put(ctx, c.Key, value, options...)
		if err == nil {
			fmt.Printf("stored on %s as version %s\n", count(result.Copies, "node"), result.Version)
		}
		return err
	})
}

func (c *valueArguments) value(ctx context.Context) ([]byte, error) {
	return c.valueWithin(ctx, kv.MaxValueBytes)
}

func (c *valueArguments) valueWithin(ctx context.Context, limit int) ([]byte, error) {
	if c.Value != "-" {
		return []byte(c.Value), nil
	}
	return readInput(ctx, "value", limit)
}

func readInput(ctx context.Context, what string, limit int) ([]byte, error) {
	if isTerminal(os.Stdin) {
		fmt.Fprintf(os.Stderr, "Type the %s, then Ctrl-D.\n", what)
	}
	input, err := interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, int64(limit)+1)) })
	if len(input) > limit {
		return nil, fmt.Errorf("the %s on standard input is too large; the limit is %d bytes", what, limit)
	}
	return input, err
}

type touchCommand struct {
	keyArguments
	TTL  time.Duration `arg:"" help:"How long the key is to stay from now, such as 30m."`
	Site connection    `embed:""`
}

func (c *touchCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		_, err := client.Tree(c.Tree).Touch(ctx, c.Key, c.TTL)
		if errors.Is(err, kv.ErrConditionFailed) {
			return fmt.Errorf("%w: %q in tree %q", kv.ErrNotFound, c.Key, c.Tree)
		}
		return err
	})
}

type getCommand struct {
	keyArguments
	freshness
	JSON bool       `help:"Print the key, the value, the version and any expiry as JSON."`
	Site connection `embed:""`
}

func (c *getCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		entry, err := client.Tree(c.Tree).Get(ctx, c.Key, c.getOptions()...)
		return c.printValue(entry, c.JSON, err)
	})
}

// printValue prints what a get has returned.
func (c *keyArguments) printValue(entry kv.Entry, asJSON bool, err error) error {
	switch {
	case errors.Is(err, kv.ErrNotFound):
		return fmt.Errorf("%w: %q in tree %q", err, c.Key, c.Tree)
	case err != nil:
		return err
	case asJSON:
		return jsonl.NewWriter(os.Stdout).Write(jsonl.Plain(entry))
	case isTerminal(os.Stdout):
		for line := range strings.SplitSeq(strings.TrimSuffix(string(entry.Value), "\n"), "\n") {
			fmt.Println(printable(line))
		}
		return nil
	}
	_, err = os.Stdout.Write(entry.Value)
	return err
}

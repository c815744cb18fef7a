package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// deletion is what del takes in a tree of any mode: a key, a prefix or a range.
type deletion struct {
	treeArgument
	Key    string     `arg:"" optional:"" help:"The key, or with --prefix what the keys start with."`
	Prefix prefixFlag `help:"Delete every key that starts with KEY."`
	Start  string     `placeholder:"KEY" help:"Delete this key and those after it."`
	End    string     `placeholder:"KEY" help:"Delete the keys before this one."`
	consent
	Site connection `embed:""`
}

// prefixFlag is a switch that may carry the prefix too, so that "a --prefix"
// works, and so do the "--prefix a" and "--prefix=a" of scan.
type prefixFlag struct {
	given  bool
	prefix string
}

var _ kong.BoolMapperValue = (*prefixFlag)(nil)

func (*prefixFlag) IsBool() bool { return true }

func (p *prefixFlag) Decode(ctx *kong.DecodeContext) error {
	if p.given = true; ctx.Scan.Peek().Type == kong.FlagValueToken {
		if p.prefix = ctx.Scan.Pop().String(); p.prefix == "" {
			return errors.New("it is empty; leave out the = to delete the keys that start with KEY")
		}
	}
	return nil
}

func (d *deletion) bounded() bool { return d.Start != "" || d.End != "" }

func (d *deletion) Validate() error {
	named := d.Key != "" || d.Prefix.prefix != ""
	switch {
	case d.Key != "" && d.Prefix.prefix != "", d.bounded() && (named || d.Prefix.given):
		return errors.New("give only one of a key, a prefix, and a range with --start and --end")
	case !named && !d.bounded():
		// So an unset variable in a script never deletes everything.
		return errors.New(`give a key, a prefix or a range that is not empty; "trees drop" deletes a whole tree`)
	case d.End != "" && d.Start >= d.End:
		return fmt.Errorf("--start %q must come before --end %q", d.Start, d.End)
	}
	return nil
}

type rangeDeleter interface {
	DeleteRange(context.Context, kv.KeyRange, ...kv.WriteOption) (int, error)
}

// run deletes one key with deleteKey, or asks and then deletes a range.
func (d *deletion) run(ctx context.Context, noun string, tree func(*kv.Client) rangeDeleter, deleteKey func(context.Context, *kv.Client) (kv.Result, error)) error {
	if !d.Prefix.given && !d.bounded() {
		return d.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
			_, err := deleteKey(ctx, client)
			return err
		})
	}
	keys, words := d.keys()
	if err := d.ask(ctx, fmt.Sprintf("Delete every key of tree %q %s?", d.Tree, words)); err != nil {
		return err
	}
	return d.Site.call(ctx, bulkWait, func(ctx context.Context, client *kv.Client) error {
		deleted, err := tree(client).DeleteRange(ctx, keys)
		if errors.Is(err, kv.ErrUnknownOutcome) {
			return advised{err, "Some of the keys may be gone. Run the command again to delete the rest."}
		} else if err == nil {
			fmt.Println("deleted", count(deleted, noun))
		}
		return err
	})
}

func (d *deletion) keys() (keys kv.KeyRange, words string) {
	switch {
	case d.Prefix.given:
		prefix := d.Key + d.Prefix.prefix
		return kv.Prefix(prefix), fmt.Sprintf("that starts with %q", prefix)
	case d.End == "":
		words = fmt.Sprintf("from %q on", d.Start)
	case d.Start == "":
		words = fmt.Sprintf("before %q", d.End)
	default:
		words = fmt.Sprintf("from %q and before %q", d.Start, d.End)
	}
	return kv.Range(d.Start, d.End), words
}

type delCommand struct {
	deletion
	IfVersion *kv.Version `placeholder:"VERSION" help:"Only if the key has this version."`
}

func (c *delCommand) Validate() error { return c.validateWith("--if-version", c.IfVersion != nil) }

func (d *deletion) validateWith(condition string, given bool) error {
	if given && (d.Prefix.given || d.bounded()) {
		return fmt.Errorf("%s is for one key, not a prefix or a range", condition)
	}
	return d.Validate()
}

func (c *delCommand) Run(ctx context.Context) error {
	var options []kv.DeleteOption
	if c.IfVersion != nil {
		options = append(options, kv.IfVersion(*c.IfVersion))
	}
	return c.run(ctx, "key",
		func(client *kv.Client) rangeDeleter { return client.Tree(c.Tree) },
		func(ctx context.Context, client *kv.Client) (kv.Result, error) {
			return client.Tree(c.Tree).Delete(ctx, c.Key, options...)
		})
}

type countersDelCommand struct{ deletion }

func (c *countersDelCommand) Run(ctx context.Context) error {
	return c.run(ctx, "counter",
		func(client *kv.Client) rangeDeleter { return client.Counters(c.Tree) },
		func(ctx context.Context, client *kv.Client) (kv.Result, error) {
			return client.Counters(c.Tree).Delete(ctx, c.Key)
		})
}

type setsDelCommand struct{ deletion }

func (c *setsDelCommand) Run(ctx context.Context) error {
	return c.run(ctx, "member",
		func(client *kv.Client) rangeDeleter { return client.Sets(c.Tree) },
		func(ctx context.Context, client *kv.Client) (kv.Result, error) {
			return client.Sets(c.Tree).Delete(ctx, c.Key)
		})
}

type registersDelCommand struct{ deletion }

func (c *registersDelCommand) Run(ctx context.Context) error {
	return c.run(ctx, "register",
		func(client *kv.Client) rangeDeleter { return client.Registers(c.Tree) },
		func(ctx context.Context, client *kv.Client) (kv.Result, error) {
			return client.Registers(c.Tree).Delete(ctx, c.Key)
		})
}

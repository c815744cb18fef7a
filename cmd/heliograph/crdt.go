package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

type countersCommand struct {
	Add countersAddCommand `cmd:"" help:"Add to a counter, and print its new value."`
	Get countersGetCommand `cmd:"" help:"Print a counter, which is 0 if it is absent."`
	Del countersDelCommand `cmd:"" help:"Delete a counter, or a range of them."`
}

type countersAddCommand struct {
	keyArguments
	Amount  amount  `arg:"" optional:"" default:"1" help:"A whole number, which may be negative. Default: 1."`
	AtLeast *amount `placeholder:"N" help:"Only if the counter ends at N or above. Write a negative one as --at-least=-5."`
	AtMost  *amount `placeholder:"N" help:"Only if the counter ends at N or below."`
	// TTL has no variable, since a script that sets that for its puts must not lose its counters.
	TTL            *time.Duration `env:"-" placeholder:"DURATION" help:"Remove this site's share that long after its first such add."`
	IdempotencyKey string         `placeholder:"TEXT" help:"Count this add once, however often it is repeated within 10 minutes."`
	Site           connection     `embed:""`
}

// amount is always decimal, where kong would read 010 as 8.
type amount int64

func (a *amount) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return fmt.Errorf("%q is not a whole number of 64 bits", text)
	}
	*a = amount(n)
	return nil
}

// allowNegativeAmount keeps the end of "counters add TREE KEY -3" from being taken for a flag.
func allowNegativeAmount(args []string) []string {
	const at = 4
	isFlag := func(arg string) bool { return strings.HasPrefix(arg, "-") }
	if len(args) <= at || args[0] != "counters" || args[1] != "add" || slices.ContainsFunc(args[:at], isFlag) {
		return args
	}
	if _, err := strconv.ParseFloat(args[at], 64); err != nil || !isFlag(args[at]) {
		return args
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--", args[at]})
}

func (c *countersAddCommand) Run(ctx context.Context) error {
	var options []kv.WriteOption
	if c.IdempotencyKey != "" {
		options = append(options, kv.IdempotencyKey(c.IdempotencyKey))
	}
	var limits []kv.AddOption
	if c.AtLeast != nil {
		limits = append(limits, kv.AtLeast(int64(*c.AtLeast)))
	}
	if c.AtMost != nil {
		limits = append(limits, kv.AtMost(int64(*c.AtMost)))
	}
	if c.TTL != nil {
		limits = append(limits, kv.TTL(*c.TTL))
	}
	var txn kv.Txn
	txn.Counters(c.Tree).Add(c.Key, int64(c.Amount), limits...)
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		result, err := client.Commit(ctx, &txn, options...)
		if err == nil {
			_, err = fmt.Println(result.Values[0])
		}
		return err
	})
}

type countersGetCommand struct {
	keyArguments
	freshness
	Site connection `embed:""`
}

func (c *countersGetCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		value, err := client.Counters(c.Tree).Get(ctx, c.Key, c.getOptions()...)
		if err == nil {
			_, err = fmt.Println(value)
		}
		return err
	})
}

type setsCommand struct {
	Add      setsAddCommand      `cmd:"" help:"Put members in a set."`
	Remove   setsRemoveCommand   `cmd:"" help:"Take members out of a set."`
	Get      setsGetCommand      `cmd:"" aliases:"members" help:"Print a set's members in order, one on each line."`
	Contains setsContainsCommand `cmd:"" help:"Print true if a set has a member, and otherwise false."`
	Del      setsDelCommand      `cmd:"" help:"Delete a whole set, or a range of them."`
}

type setChange struct {
	keyArguments
	Members []string   `arg:"" name:"member" sep:"none" help:"The members, which change at one moment."`
	Site    connection `embed:""`
}

type setsAddCommand struct{ setChange }

func (c *setsAddCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		_, err := client.Sets(c.Tree).Add(ctx, c.Key, c.Members...)
		return err
	})
}

type setsRemoveCommand struct{ setChange }

func (c *setsRemoveCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		_, err := client.Sets(c.Tree).Remove(ctx, c.Key, c.Members...)
		return err
	})
}

type setsGetCommand struct {
	keyArguments
	freshness
	Site connection `embed:""`
}

func (c *setsGetCommand) Run(ctx context.Context) error {
	out := bufio.NewWriterSize(os.Stdout, outputBufferBytes)
	err := c.Site.stream(ctx, c.Stale, func(client *kv.Client) error {
		return each(client.Sets(c.Tree).Members(ctx, c.Key, c.getOptions()...), func(member string) error {
			_, err := fmt.Fprintln(out, printable(member))
			return err
		})
	})
	return cmp.Or(err, out.Flush())
}

type setsContainsCommand struct {
	keyArguments
	Member string `arg:"" help:"The member."`
	freshness
	Site connection `embed:""`
}

func (c *setsContainsCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		found, err := client.Sets(c.Tree).Contains(ctx, c.Key, c.Member, c.getOptions()...)
		if err == nil {
			_, err = fmt.Println(found)
		}
		return err
	})
}

type registersCommand struct {
	Put registersPutCommand `cmd:"" help:"Replace all the values that this site has for a key."`
	Get registersGetCommand `cmd:"" help:"Print a register's values, oldest first, one on each line."`
	Del registersDelCommand `cmd:"" help:"Delete a register, or a range of them."`
}

type registersPutCommand struct {
	valueArguments
	Site connection `embed:""`
}

func (c *registersPutCommand) Run(ctx context.Context) error {
	value, err := c.value(ctx)
	if err != nil {
		return err
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		result, err := client.Registers(c.Tree).Put(ctx, c.Key, value)
		if err == nil {
			fmt.Println("stored on", count(result.Copies, "node"))
		}
		return err
	})
}

type registersGetCommand struct {
	keyArguments
	freshness
	JSON bool       `help:"Print the key and the values as JSON."`
	Site connection `embed:""`
}

func (c *registersGetCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		values, err := client.Registers(c.Tree).Get(ctx, c.Key, c.getOptions()...)
		if err != nil {
			return err
		} else if c.JSON {
			return jsonl.NewWriter(os.Stdout).Write(jsonl.Entry{Mode: kv.ModeRegister, Key: c.Key, Items: values})
		}
		out := bufio.NewWriter(os.Stdout)
		for _, value := range values {
			fmt.Fprintln(out, printable(string(value)))
		}
		return out.Flush()
	})
}

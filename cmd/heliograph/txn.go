package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/jsonapi"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type txnCommand struct {
	Body           string     `arg:"" name:"json" optional:"" default:"-" help:"{\"ops\":[...]}, as POST /v1/txn takes it. With none, or -, it is read from standard input."`
	IdempotencyKey string     `placeholder:"TEXT" help:"Apply this transaction once, however often it is repeated within 10 minutes."`
	Site           connection `embed:""`
}

func (c *txnCommand) Run(ctx context.Context) error {
	txn, err := c.read(ctx)
	if err != nil {
		return err
	}
	var options []kv.WriteOption
	if c.IdempotencyKey != "" {
		options = append(options, kv.IdempotencyKey(c.IdempotencyKey))
	}
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		result, err := client.Commit(ctx, txn, options...)
		if err != nil {
			return err
		}
		fmt.Printf("stored on %s as version %s\n", count(result.Copies, "node"), result.Version)
		for _, value := range result.Values {
			fmt.Println(value)
		}
		return nil
	})
}

func (c *txnCommand) read(ctx context.Context) (_ *kv.Txn, err error) {
	text := []byte(c.Body)
	if c.Body == "-" {
		if text, err = readInput(ctx, "transaction", jsonapi.MaxBodyBytes); err != nil {
			return nil, err
		}
	}
	var body struct {
		Ops json.RawMessage `json:"ops"`
	}
	if err := jsonapi.Decode(text, &body); err != nil {
		return nil, err
	}
	return jsonapi.Txn(body.Ops)
}

type readCommand struct {
	Names []string `arg:"" name:"tree/key" sep:"none" help:"Each key, after its tree and a slash."`
	freshness
	Site connection `embed:""`
}

func (c *readCommand) Validate() error {
	for _, name := range c.Names {
		if !strings.Contains(name, "/") {
			return fmt.Errorf("%q is not TREE/KEY", name)
		}
	}
	return nil
}

func (c *readCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		refs, err := c.refs(ctx, client)
		if err != nil {
			return err
		}
		all, err := client.Read(ctx, refs, c.getOptions()...)
		for i, found := range all {
			fields := []string{printable(c.Names[i])}
			if refs[i].Mode == kv.ModeCounter {
				fields = append(fields, strconv.FormatInt(found.Count, 10))
			} else if found.Present && refs[i].Mode == kv.ModeLWW {
				found.Values = [][]byte{found.Value}
			}
			for _, value := range found.Values {
				fields = append(fields, printable(string(value)))
			}
			fmt.Println(strings.Join(fields, "\t"))
		}
		return err
	})
}

func (c *readCommand) refs(ctx context.Context, client *kv.Client) (refs []kv.Ref, err error) {
	modes := map[string]kv.Mode{}
	for _, name := range c.Names {
		tree, key, _ := strings.Cut(name, "/")
		if modes[tree] == "" {
			if modes[tree], err = c.modeOf(ctx, client, tree); err != nil {
				return nil, err
			}
		}
		refs = append(refs, kv.Ref{Tree: tree, Key: key, Mode: modes[tree]})
	}
	return refs, nil
}

// modeOf tries each mode, since a listing of the trees could not be stale.
func (c *readCommand) modeOf(ctx context.Context, client *kv.Client, tree string) (kv.Mode, error) {
	for _, mode := range []kv.Mode{kv.ModeLWW, kv.ModeCounter, kv.ModeRegister} {
		if _, err := client.Read(ctx, []kv.Ref{{Tree: tree, Key: "\x00", Mode: mode}}, c.getOptions()...); !errors.Is(err, kv.ErrWrongMode) {
			return mode, err
		}
	}
	if _, err := client.History(tree).Revisions(ctx, c.getOptions()...); err == nil {
		return "", fmt.Errorf(`%q is a history tree, whose keys "history get" reads`, tree)
	}
	return "", fmt.Errorf(`%q is a tree of sets, which only "sets get" and "sets contains" read`, tree)
}

//go:build unix

package compat

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The trees that the tests fill, one of each mode.
const plainTree, counterTree, setTree, registerTree = "plain", "counters", "sets", "registers"

// place names a key, or a member of a set.
type place struct{ tree, key, member string }

// held is all that a reader can learn of a place. Only plain values have the last two.
type held struct{ Value, Version, Expires string }

// contents reads every tree of a site.
func contents(t *testing.T, client *kv.Client) map[place]held {
	t.Helper()
	ctx, all := patiently(t), map[place]held{}
	trees, err := client.Trees(ctx)
	check(t, err)
	for _, tree := range trees {
		name := tree.Name
		switch tree.Mode {
		case kv.ModeLWW:
			for _, e := range collect(t, client.Tree(name).Scan(ctx)) {
				all[place{tree: name, key: e.Key}] = held{string(e.Value), e.Version.String(), e.Expires.String()}
			}
		case kv.ModeCounter:
			for _, c := range collect(t, client.Counters(name).Scan(ctx)) {
				all[place{tree: name, key: c.Key}] = held{Value: fmt.Sprint(c.Value)}
			}
		case kv.ModeSet:
			for _, m := range collect(t, client.Sets(name).Scan(ctx)) {
				all[place{name, m.Key, m.Member}] = held{}
			}
		case kv.ModeRegister:
			for _, r := range collect(t, client.Registers(name).Scan(ctx)) {
				all[place{tree: name, key: r.Key}] = held{Value: fmt.Sprintf("%s", r.Values)}
			}
		}
	}
	return all
}

func collect[T any](t *testing.T, scan iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range scan {
		check(t, err)
		all = append(all, item)
	}
	return all
}

func wantContents(t *testing.T, where string, client *kv.Client, want map[place]held) {
	t.Helper()
	if diff := cmp.Diff(want, contents(t, client)); diff != "" || len(want) == 0 {
		t.Fatalf("%s differs from the %d entries expected (-want +got):\n%s", where, len(want), diff)
	}
}

// fill writes each of the keys in every mode. The plain value lasts for an hour.
func fill(t *testing.T, client *kv.Client, value string, keys ...string) {
	t.Helper()
	ctx, ok := patiently(t), succeeds(t)
	for _, key := range keys {
		ok(client.Tree(plainTree).Put(ctx, key, []byte(value), kv.TTL(time.Hour)))
		ok(client.Counters(counterTree).Add(ctx, key, int64(len(value))))
		ok(client.Sets(setTree).Add(ctx, key, value, "both"))
		ok(client.Registers(registerTree).Put(ctx, key, []byte(value)))
	}
}

// erase deletes a key in every mode.
func erase(t *testing.T, client *kv.Client, key string) {
	t.Helper()
	ctx, ok := patiently(t), succeeds(t)
	ok(client.Tree(plainTree).Delete(ctx, key))
	ok(client.Counters(counterTree).Delete(ctx, key))
	ok(client.Sets(setTree).Delete(ctx, key))
	ok(client.Registers(registerTree).Delete(ctx, key))
}

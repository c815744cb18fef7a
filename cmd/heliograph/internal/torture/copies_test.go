//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// checkCopies waits until the four data nodes' own copies are equal, versions and
// all. It must wait, since an expiry or a write of unknown outcome may yet land.
func (r *run) checkCopies() {
	r.await("all copies are equal", func(ctx context.Context) error {
		var copies []listing
		for _, n := range r.allDataNodes() {
			lines, err := n.ownCopy(ctx)
			if err != nil {
				return err
			}
			copies = append(copies, listing{n.name, lines})
		}
		return r.requireEqual(equalEntries, copies)
	})
}

// listing is what a node or a site holds.
type listing struct {
	holder string
	lines  []string
}

// requireEqual says how the listings differ, or else counts their lines as checked.
func (r *run) requireEqual(what string, listings []listing) error {
	first := listings[0]
	for _, other := range listings[1:] {
		if !slices.Equal(first.lines, other.lines) {
			return fmt.Errorf("-%s +%s:\n%.4000s", first.holder, other.holder, cmp.Diff(first.lines, other.lines))
		}
	}
	r.tally.add(checks, what, len(first.lines))
	return nil
}

// ownCopy describes each entry that the node holds, in a line.
func (n *node) ownCopy(ctx context.Context) ([]string, error) {
	var lines []string
	var err error
	for _, tree := range []string{historyTree, ledgerTree, contestedTree} {
		err = errors.Join(err, describe(&lines, n.client.Tree(tree).Scan(ctx, kv.Stale()), func(e kv.Entry) string {
			return fmt.Sprintf("%s %s: version %s, checksum %08x, expires %v", tree, e.Key, e.Version, crc32.ChecksumIEEE(e.Value), e.Expires)
		}))
	}
	err = errors.Join(err,
		describe(&lines, n.client.Counters(counterTree).Scan(ctx, kv.Stale()), func(c kv.Counter) string { return fmt.Sprint("counter ", c) }),
		describe(&lines, n.client.Sets(setTree).Scan(ctx, kv.Stale()), func(m kv.SetMember) string { return fmt.Sprint("set ", m) }),
		describe(&lines, n.client.Registers(registerTree).Scan(ctx, kv.Stale()), func(r kv.Register) string { return fmt.Sprintf("register %s", r) }),
	)
	return lines, err
}

func describe[T any](lines *[]string, scan iter.Seq2[T, error], line func(T) string) error {
	for item, err := range scan {
		if err != nil {
			return err
		}
		*lines = append(*lines, line(item))
	}
	return nil
}

// checkExports compares the sites as an operator would.
func (r *run) checkExports() {
	for _, tree := range []string{historyTree, ledgerTree, counterTree, contestedTree, setTree, registerTree} {
		r.await("the exports of "+tree+" are equal", func(ctx context.Context) error {
			var exports []listing
			for _, s := range r.sites {
				var complaint strings.Builder
				export := exec.CommandContext(ctx, r.binary, "export", tree, "--endpoints", s.primary.api)
				// A build with the race detector would otherwise idle for a second as it exits.
				export.Env, export.Stderr = []string{"GORACE=atexit_sleep_ms=0"}, &complaint
				output, err := export.Output()
				if err != nil {
					return fmt.Errorf("%w: %s", err, &complaint)
				}
				exports = append(exports, listing{s.name, slices.Collect(strings.Lines(string(output)))})
			}
			return r.requireEqual(equalLines, exports)
		})
	}
}

func TestListingsMustBeEqual(t *testing.T) {
	var r run
	a, b := listing{"a", []string{"k1", "k2"}}, listing{"b", []string{"k1", "k2"}}
	for _, lines := range [][]string{nil, {"k1"}, {"k1", "k3"}, {"k1", "k2", "k3"}} {
		if err := r.requireEqual(equalLines, []listing{a, b, {"c", lines}}); err == nil || !strings.HasPrefix(err.Error(), "-a +c") {
			t.Errorf("%q beside %q: %v", lines, a.lines, err)
		}
	}
	check(t, r.requireEqual(equalLines, []listing{a, b}))
	if got := r.tally.get(checks, equalLines); got != len(a.lines) {
		t.Errorf("%d lines count as checked", got)
	}
}

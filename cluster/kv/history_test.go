package kv_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// withHistories runs a test on an embedded tree, and on a dialled one.
func withHistories(t *testing.T, test func(*testing.T, *kv.History, *kv.Client)) {
	node := clustertest.NewNode(t)
	t.Run("embedded", func(t *testing.T) { test(t, node.Embedded().History("embedded"), node.Client()) })
	t.Run("dialled", func(t *testing.T) { test(t, node.Client().History("dialled"), node.Client()) })
}

func describeEntry(e kv.Entry) string {
	return fmt.Sprintf("%s=%s@%d/%d/%d", e.Key, e.Value, e.Revision, e.Created, e.Writes)
}

// nextChanges describes so many, but for progress.
func nextChanges(t *testing.T, changes iter.Seq2[kv.Change, error], count int) (described []string) {
	t.Helper()
	for change, err := range changes {
		if err != nil {
			return append(described, fmt.Sprint("compacted ", errors.Is(err, kv.ErrCompacted) && errors.Is(err, kv.ErrTrimmed)))
		}
		if change.Kind != kv.ChangeProgress {
			if described = append(described, fmt.Sprint(change.Kind, " ", describeEntry(change.Entry))); len(described) == count {
				break
			}
		}
	}
	return described
}

// begun returns once a watch has. Its function gives each change after that, but for progress.
func begun(t *testing.T, changes iter.Seq2[kv.Change, error]) func() (kv.Change, error) {
	next, stop := iter.Pull2(changes)
	t.Cleanup(stop)
	if _, err, _ := next(); err != nil {
		t.Fatal(err)
	}
	return func() (kv.Change, error) {
		for {
			if change, err, _ := next(); err != nil || change.Kind != kv.ChangeProgress {
				return change, err
			}
		}
	}
}

func TestAWatchOfATreeWithNoModeGoesOnOnceThatIsHistory(t *testing.T) {
	withHistories(t, func(t *testing.T, h *kv.History, client *kv.Client) {
		watching := begun(t, client.Tree(h.Name()).Watch(t.Context()))
		for range 3 {
			written := must(h.Put(t.Context(), "k", nil)).Revision
			if change := must(watching()); change.Entry.Revision != written {
				t.Fatalf("revision %d was watched as %+v", written, change)
			}
		}
	})
}

func TestAHistoryKeepsItsPast(t *testing.T) {
	withHistories(t, func(t *testing.T, h *kv.History, client *kv.Client) {
		ctx := t.Context()
		expect := func(got any, want string) {
			t.Helper()
			if fmt.Sprint(got) != want {
				t.Errorf("got %v, want %s", got, want)
			}
		}
		refused := func(err, want error) {
			t.Helper()
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		scan := func(options ...kv.ScanOption) (all []string) {
			for entry, err := range h.Scan(ctx, options...) {
				all = append(all, describeEntry(must(entry, err)))
			}
			return all
		}
		expect(must(h.Revisions(ctx)), "{1 1}")
		expect(must(h.Delete(ctx, "a")).Revision, "1")
		first := must(h.Put(ctx, "a", []byte("1"), kv.IfAbsent()))
		expect(must(h.Put(ctx, "a", []byte("2"), kv.IfVersion(first.Version), kv.IdempotencyKey("once"))).Revision, "3")
		expect(must(h.Put(ctx, "a", []byte("2"), kv.IfVersion(first.Version), kv.IdempotencyKey("once"))).Revision, "3")
		_, err := h.Put(ctx, "a", nil, kv.IfRevision(2))
		refused(err, kv.ErrConditionFailed)
		var batch kv.Batch
		batch.Put("b", []byte("3"))
		batch.Delete("a", kv.IfRevision(3))
		expect(must(h.Apply(ctx, &batch)).Revision, "4")

		expect(describeEntry(must(h.Get(ctx, "a", kv.AtRevision(3)))), "a=2@3/2/2")
		expect(scan(), "[b=3@4/4/1]")
		expect(scan(kv.AtRevision(2), kv.Reverse(), kv.Limit(1)), "[a=1@2/2/1]")
		expect(nextChanges(t, h.Watch(ctx, kv.AtRevision(3)), 3), "[put a=2@3/2/2 put b=3@4/4/1 delete a=@4/0/0]")
		expect(nextChanges(t, h.Watch(ctx, kv.AtRevision(3), kv.WithInitial(), kv.Prefix("a")), 3), "[put a=2@3/2/2 synced =@0/0/0 delete a=@4/0/0]")
		_, err = h.Get(ctx, "a")
		refused(err, kv.ErrNotFound)
		_, err = h.Get(ctx, "a", kv.AtRevision(5))
		refused(err, kv.ErrFutureRevision)

		refused(h.Compact(ctx, 3), nil)
		refused(h.Compact(ctx, 3), kv.ErrCompacted)
		expect(must(h.Revisions(ctx)), "{3 4}")
		_, err = h.Get(ctx, "a", kv.AtRevision(2))
		refused(err, kv.ErrCompacted)
		for _, err := range h.Scan(ctx, kv.AtRevision(2)) {
			refused(err, kv.ErrCompacted)
		}
		expect(nextChanges(t, h.Watch(ctx, kv.AtRevision(2)), 1), "[compacted true]")

		lease := must(client.Leases().Grant(ctx, time.Hour))
		must(h.Put(ctx, "c", make([]byte, kv.MaxHistoryValueBytes), kv.WithLease(lease)))
		expect(must(h.Get(ctx, "c")).Lease == lease && must(client.Leases().Get(ctx, lease)).Keys == 1, "true")
		refused(client.Leases().Revoke(ctx, lease), nil)
		expect(must(h.DeleteRange(ctx, kv.KeyRange{})), "1")
		expect(must(h.Revisions(ctx)), "{3 7}")

		_, err = h.Put(ctx, "c", make([]byte, kv.MaxHistoryValueBytes+1))
		refused(err, kv.ErrTooLarge)
		_, err = h.Put(ctx, "c", nil, kv.TTL(time.Hour))
		refused(err, kv.ErrInvalid)
		_, err = client.Tree(h.Name()).Get(ctx, "c")
		refused(err, kv.ErrWrongMode)
		_, err = client.Tree("plain").Get(ctx, "c", kv.AtRevision(2))
		refused(err, kv.ErrInvalid)
		var txn kv.Txn
		txn.Tree(h.Name()).Put("c", nil)
		_, err = client.Commit(ctx, &txn)
		refused(err, kv.ErrWrongMode)

		// A watch cannot be told of each key that a drop takes.
		watching, unaware := begun(t, h.Watch(ctx)), begun(t, client.Tree(h.Name()).Watch(ctx))
		refused(client.DropTree(ctx, h.Name()), nil)
		_, err = watching()
		refused(err, kv.ErrCompacted)
		_, err = unaware()
		refused(err, kv.ErrCompacted)
		expect(must(h.Put(ctx, "a", nil)).Revision, "9")
	})
}

func TestAWatchResumesWithinALargeRevision(t *testing.T) {
	withHistories(t, func(t *testing.T, h *kv.History, _ *kv.Client) {
		const keys = 9000
		ctx := t.Context()
		var batch kv.Batch
		for i := range keys {
			batch.Put(fmt.Sprintf("a/%04d", i), []byte(strings.Repeat("v", 100)))
		}
		for i := range keys / 10 {
			batch.Put(fmt.Sprintf("b/%04d", i), []byte(strings.Repeat("v", 1000)))
		}
		var from kv.WatchOption = kv.AtRevision(must(h.Apply(ctx, &batch)).Revision)
		for seen := 0; seen < keys; {
			for change, err := range h.Watch(ctx, from, kv.Prefix("a/")) {
				if must(change, err).Kind == kv.ChangeProgress {
					continue
				}
				if change.Entry.Key != fmt.Sprintf("a/%04d", seen) || change.EndOfBatch != (seen == keys-1) {
					t.Fatalf("change %d is %+v", seen, change)
				}
				if seen, from = seen+1, kv.ResumeFrom(change.Position); seen%3500 == 0 || seen == keys {
					break
				}
			}
		}
	})
}

func TestAHistoryIsWatchedThroughAFailoverAndCompactedByAge(t *testing.T) {
	site := clustertest.NewSite(t, clustertest.Configure(func(c *cluster.Config) { c.Storage.HistoryAge = 5 * time.Second }))
	ctx, h := t.Context(), site.Client().History("config")
	watching := begun(t, h.Watch(ctx, kv.AtRevision(2)))
	for revision := int64(2); revision < 40; revision++ {
		if revision == 20 {
			site.Primary().Kill()
		}
		written := must(h.Put(ctx, "k", nil)).Revision
		change, err := watching()
		if err != nil || written != revision || change.Entry.Revision != revision {
			t.Fatalf("revision %d was written as %d, and watched as %+v, %v", revision, written, change, err)
		}
	}
	eventually.Holds(t, "the past to be compacted", func() bool { return must(h.Revisions(ctx)).First == 39 })
}

func TestNoLinkShipsAHistory(t *testing.T) {
	sites := clustertest.NewLinkedSites(t, []string{"east", "west"}, clustertest.Nodes(1))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	east, west := sites[0].Client(), sites[1].Client()
	must(east.History("past").Put(ctx, "k", []byte("east")))
	must(east.Tree("plain").Put(ctx, "k", nil))
	if !slices.ContainsFunc(must(east.Status(ctx)).Links, func(row kv.LinkStatus) bool { return row.Tree == "past" && row.State == kv.LinkLocal }) {
		t.Errorf("the status has %+v", must(east.Status(ctx)).Links)
	}
	if unshipped := must(east.Drain(ctx)); !slices.Equal(unshipped, []string{"past"}) {
		t.Errorf("the drain left %q", unshipped)
	}
	if trees := must(west.Trees(ctx)); len(trees) != 1 || trees[0].Name != "plain" {
		t.Errorf("west has %+v", trees)
	}

	// Nor does another site's tree of that name come into it.
	must(west.Tree("past").Put(ctx, "k", []byte("west")))
	eventually.Holds(t, "the link to be blocked", func() bool {
		return slices.ContainsFunc(must(west.Status(ctx)).Links, func(row kv.LinkStatus) bool { return strings.Contains(row.Reason, "another mode") })
	})
	if entry := must(east.History("past").Get(ctx, "k")); string(entry.Value) != "east" {
		t.Errorf("east has %s", describeEntry(entry))
	}
}

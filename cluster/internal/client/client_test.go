package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestRequestsFollowThePrimaryAndSpareTheWitness(t *testing.T) {
	eachWay(t, func(t *testing.T, reach func(...*node) *kv.Client) {
		w, a, b := startNode(t, "w", witness), startNode(t, "a", mirror(1)), startNode(t, "b", primary(1))
		client := reach(w, a, b)
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() {
				put(t, client)
				if _, err := client.Tree("hidden").Get(t.Context(), "hidden"); err != nil {
					t.Error(err)
				}
				for _, err := range client.Tree("hidden").Scan(t.Context(), kv.Prefix("hidden")) {
					if err != nil {
						t.Error(err)
					}
					break
				}
			})
		}
		callers.Wait()
		putUntil(t, client, b)
		// The first batch may have none: behind a balancer, Dial may have met only the witness.
		if batches := b.written(); batches[len(batches)-1].After != 42 {
			t.Errorf("a batch has the clock reading %d", batches[len(batches)-1].After)
		}

		a.become(primary(2))
		b.become(mirror(2))
		putUntil(t, client, a)

		w.server.Close()
		if bytes.Contains(w.traffic.Bytes(), []byte("hidden")) {
			t.Error("the witness was sent a key, a value or a tree's name")
		}
	})
}

func TestAClientThatHasMetOnlyMirrorsBehindABalancerFindsThePrimary(t *testing.T) {
	mirrors := []*node{startNode(t, "a", mirror(1)), startNode(t, "b", mirror(1))}
	last := startNode(t, "c", primary(1))
	putUntil(t, dial(t, balance(t, append(mirrors, last)...)), last)
}

func TestAWriteLeavesAFrozenPrimaryOnceThereIsANewOne(t *testing.T) {
	eachWay(t, func(t *testing.T, reach func(...*node) *kv.Client) {
		a, b := startNode(t, "a", primary(1)), startNode(t, "b", mirror(1))
		client := reach(a, b, startNode(t, "w", witness))
		putUntil(t, client, a)
		a.frozen.Store(true)
		// The context ends before the attempt would time out, so only a survey can help.
		ctx, cancel := context.WithTimeout(t.Context(), 1900*time.Millisecond)
		defer cancel()
		done := make(chan error)
		go func() {
			_, err := client.Tree("t").Put(ctx, "k", nil)
			done <- err
		}()
		eventually.Holds(t, "the write is stuck", func() bool { return a.stuck.Load() > 0 })
		b.become(primary(2))
		if err := <-done; err != nil || len(b.written()) == 0 {
			t.Fatalf("got %v, with %d batches on the new primary", err, len(b.written()))
		}
	})
}

func TestAWriteGetsPastAFrozenMirror(t *testing.T) {
	t.Parallel()
	a, b := startNode(t, "a", mirror(1)), startNode(t, "b", model.Route{SiteID: 1, Term: 1})
	client := dial(t, a.address, b.address)
	putUntil(t, client, a)
	a.frozen.Store(true)
	b.become(mirror(1))
	putUntil(t, client, b)
}

func TestAWriteOutlivesAKilledPrimary(t *testing.T) {
	eachWay(t, func(t *testing.T, reach func(...*node) *kv.Client) {
		a, b := startNode(t, "a", primary(7)), startNode(t, "b", model.Route{SiteID: 1, Term: 7})
		client := reach(a, b)
		putUntil(t, client, a)
		a.server.Close()
		// A recovered site has a new id, and its terms start again.
		recovered := primary(1)
		recovered.SiteID = 2
		b.become(recovered)
		putUntil(t, client, b)
	})
}

func TestWithNoPrimary(t *testing.T) {
	client := dial(t, startNode(t, "a", model.Route{SiteID: 1}).address)
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	_, err := client.Tree("t").Put(ctx, "k", nil)
	if !errors.Is(err, kv.ErrUnavailable) || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting for n0") {
		t.Errorf("put: %v", err)
	}
	if _, err := client.Tree("t").Get(t.Context(), "k", kv.Stale()); err != nil {
		t.Errorf("stale get: %v", err)
	}
}

func TestAWitnessGivesTheStatusOnlyWhenAlone(t *testing.T) {
	eachWay(t, func(t *testing.T, reach func(...*node) *kv.Client) {
		a := startNode(t, "a", primary(1))
		client := reach(startNode(t, "w", witness), a)
		putUntil(t, client, a)
		if status, err := client.Status(t.Context()); err != nil || status.Name != "a" {
			t.Fatalf("got %+v, %v", status, err)
		}
		a.server.Close()
		if status, err := client.Status(t.Context()); err != nil || status.Name != "w" {
			t.Fatalf("got %+v, %v", status, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if _, err := client.Tree("t").Put(ctx, "k", nil); !errors.Is(err, kv.ErrUnavailable) {
			t.Fatalf("put: %v", err)
		}
	})
}

func TestAStreamCutShortIsAnError(t *testing.T) {
	for name, test := range map[string]struct {
		afterPage func() error
		cut       func(*node, *kv.Client, context.CancelFunc)
		want      error
	}{
		"by its cursor":  {func() error { return errors.New("the disk failed") }, func(*node, *kv.Client, context.CancelFunc) {}, kv.ErrUnavailable},
		"by its node":    {nil, func(n *node, _ *kv.Client, _ context.CancelFunc) { n.server.Close() }, kv.ErrUnavailable},
		"by its client":  {nil, func(_ *node, c *kv.Client, _ context.CancelFunc) { c.Close() }, kv.ErrClosed},
		"by its context": {nil, func(_ *node, _ *kv.Client, cancel context.CancelFunc) { cancel() }, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, "a", primary(1))
			n.afterPage = test.afterPage
			client := dial(t, n.address)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var last error
			for _, last = range client.Tree("t").Scan(ctx) {
				test.cut(n, client, cancel)
			}
			if !errors.Is(last, test.want) {
				t.Fatalf("the scan ended with %v", last)
			}
		})
	}
	err := dial(t, startNode(t, "a", primary(1)).address).Backup(t.Context(), io.Discard)
	if !errors.Is(err, kv.ErrUnavailable) || !strings.Contains(err.Error(), "the disk failed") {
		t.Fatalf("the backup ended with %v", err)
	}
}

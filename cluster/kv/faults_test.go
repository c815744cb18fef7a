package kv_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/clustertest"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestAnAddWhoseReplyDiesWithThePrimaryCountsOnce(t *testing.T) {
	eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
		ctx, old := patient(t), site.Primary()
		survivor := besides(site, old)[0].Embedded()
		var struck atomic.Bool
		balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/write") && !struck.Swap(true) {
				old.Embedded().Handler().ServeHTTP(httptest.NewRecorder(), r)
				fail(old)
				panic(http.ErrAbortHandler)
			}
			survivor.Handler().ServeHTTP(w, r)
		}))
		defer balancer.Close()
		client := must(kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{balancer.Listener.Addr().String()}}))
		defer client.Close()
		wantEqual(t, must(client.Counters("hits").Add(ctx, "home", 5)), 5)
		wantEqual(t, must(survivor.Counters("hits").Get(ctx, "home")), 5)
		wantEqual(t, struck.Load(), true)
	})
}

func TestAWriteFromAnEndedTermIsRefused(t *testing.T) {
	site := clustertest.NewSite(t)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	terms := map[*clustertest.Node]chan context.Context{}
	for _, node := range site.Nodes() {
		begun := make(chan context.Context, 100)
		terms[node] = begun
		running.Go(func() {
			_ = node.Embedded().WhilePrimary(ctx, func(term context.Context) error { // It ends with ctx.
				begun <- term
				<-term.Done()
				return term.Err()
			})
		})
	}
	// A busy machine may hold elections of its own.
	writeAsPrimary := func(value string) (*clustertest.Node, context.Context) {
		for {
			node := site.Primary()
			select {
			case term := <-terms[node]:
				if errorOf(node.Embedded().Tree("t").Put(term, "k", []byte(value))) == nil {
					return node, term
				}
			case <-time.After(10 * time.Millisecond):
				check(t, ctx.Err())
			}
		}
	}

	old, term := writeAsPrimary("first")
	old.CutOff()
	writeAsPrimary("second")
	<-term.Done()
	wantError(t, errorOf(old.Embedded().Tree("t").Put(term, "k", []byte("late"))), kv.ErrDeposed)
	old.Heal()
	// The site itself refuses a writer that has yet to hear that its term is over.
	unaware, cancel := context.WithTimeout(context.WithoutCancel(term), time.Minute)
	defer cancel()
	for _, tree := range everyHandle(site, "t") {
		wantError(t, errorOf(tree.Put(unaware, "k", []byte("late"))), kv.ErrDeposed)
		wantEqual(t, string(must(tree.Get(ctx, "k")).Value), "second")
	}
}

func TestAllNodesAgreeOnAnExpiryAcrossAFailover(t *testing.T) {
	eachFault(t, func(t *testing.T, site *clustertest.Site, fail func(*clustertest.Node)) {
		const ttl = 500 * time.Millisecond
		ctx, tree, old := patient(t), site.Client().Tree("t"), site.Primary()
		w := follow(t, tree.Watch(ctx))
		w.next(kv.ChangeProgress, "")
		earliest := time.Now().Add(ttl)
		put(t, tree, "k", "v", kv.TTL(ttl))
		stored := w.next(kv.ChangePut, "k")
		fail(old)
		survivor := besides(site, old)[0].Embedded().Tree("t")
		expired := follow(t, survivor.Watch(ctx, kv.ResumeFrom(stored.Position))).next(kv.ChangeExpire, "k")
		if early := time.Until(earliest); early > 0 {
			t.Errorf("the key expired %v early", early)
		}
		wantEqual(t, expired.Entry.Version, stored.Entry.Version)

		old.Heal()
		old.Restart()
		for _, tree := range everyHandle(site, "t") {
			wantError(t, errorOf(tree.Get(ctx, "k")), kv.ErrNotFound)
			wantEqual(t, follow(t, tree.Watch(ctx, kv.ResumeFrom(stored.Position))).next(kv.ChangeExpire, "k"), expired)
		}
	})
}

func TestWritesGoOnWhileManyKeysExpire(t *testing.T) {
	ctx, tree := patient(t), clustertest.NewNode(t).Client().Tree("t")
	w := follow(t, tree.Watch(ctx))
	w.next(kv.ChangeProgress, "")
	// The keys of one batch have one deadline.
	var batch kv.Batch
	for i := range kv.MaxBatchOps {
		batch.Put(strconv.Itoa(i), nil, kv.TTL(100*time.Millisecond))
	}
	stop := repeat(t, 4, func(int, int) error { return errorOf(tree.Put(ctx, "busy", nil)) })
	must(tree.Apply(ctx, &batch))

	expired, amidst := 0, 0
	for expired < kv.MaxBatchOps {
		change, err, _ := w.pull()
		if check(t, err); change.Kind == kv.ChangeExpire {
			expired++
		} else if change.Kind == kv.ChangePut && expired > 0 {
			amidst++
		}
	}
	if stop(); amidst == 0 {
		t.Error("no write came between the first expiry and the last")
	}
	wantScan(t, tree, []string{"busy="})
}

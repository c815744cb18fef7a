package service_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestBytesAreBoundedEachWayUntilTheirCallerIsClosed(t *testing.T) {
	const budget, small = 64 << 20, service.SmallMessageBytes
	served := serve(t, new(node))
	first, second := identify(served, "read"), identify(served, "read")
	for _, hold := range []func(*service.Caller, int64) error{(*service.Caller).HoldRequest, (*service.Caller).HoldReply} {
		wantError(t, "half", hold(first, budget/2), nil)
		wantError(t, "growing to all", hold(first, budget), nil)
		wantError(t, "growing beyond", hold(first, budget+1), model.ErrOverloaded)
		wantError(t, "a small message", hold(second, small), nil)
		wantError(t, "a large message", hold(second, small+1), model.ErrOverloaded)
		wantError(t, "the host", hold(served.Host(), budget), nil)
	}
	first.Close()
	wantError(t, "after a close", errors.Join(second.HoldRequest(budget), second.HoldReply(budget)), nil)
}

func TestStreamsAreBoundedUntilTheirCallerIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, ctx := serve(t, new(node)), t.Context()
		request := &messages.ScanRequest{Range: &messages.KeyRange{Tree: "t"}}
		streams := []func(*service.Caller) error{
			func(c *service.Caller) error { return c.Scan(ctx, request, nil) },
			func(c *service.Caller) error { return c.Once().Scan(ctx, request, nil) },
			func(c *service.Caller) error { return c.Backup(ctx, io.Discard, new(messages.BackupRequest)) },
			func(c *service.Caller) error { return c.Once().Backup(ctx, io.Discard, new(messages.BackupRequest)) },
		}
		var last *service.Caller
		for i := range 256 {
			last = identify(served, "admin")
			wantError(t, "within the bound", streams[i%len(streams)](last), nil)
		}
		for _, stream := range streams {
			wantError(t, "beyond the bound", stream(identify(served, "admin")), model.ErrOverloaded)
			wantError(t, "a caller that has a slot", stream(last), nil)
			wantError(t, "the host", stream(served.Host()), nil)
		}
		time.AfterFunc(time.Second/2, last.Close)
		wantError(t, "a slot that comes free in time", streams[0](identify(served, "admin")), nil)
	})
}

func TestWatchesAreBoundedUntilTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served, request := serve(t, new(node)), &messages.WatchRequest{Tree: "t"}
		ctx, cancel := context.WithCancel(t.Context())
		var begun atomic.Int64
		for range descriptors.Watches() {
			go func() {
				_ = identify(served, "read").Once().Watch(ctx, request, func(*messages.WatchPage) bool { return begun.Add(1) > 0 })
			}()
		}
		if synctest.Wait(); begun.Load() != int64(descriptors.Watches()) {
			t.Fatalf("%d watches began", begun.Load())
		}
		onePage := func(*messages.WatchPage) bool { return false }
		wantError(t, "one more", identify(served, "read").Watch(ctx, request, onePage), model.ErrOverloaded)
		wantError(t, "the host", served.Host().Watch(ctx, request, onePage), nil)
		cancel()
		synctest.Wait()
		wantError(t, "after they end", identify(served, "read").Watch(t.Context(), request, onePage), nil)
	})
}

func TestLargeBatchesWaitToBeDecodedAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		served := serve(t, new(node))
		var last *service.Caller
		for range 5 {
			last = identify(served, "write")
			wantError(t, "within the bound", last.AwaitOps(t.Context(), 2*model.MaxBatchOps), nil)
		}
		wantError(t, "a small one", identify(served, "write").AwaitOps(t.Context(), 64), nil)
		wantError(t, "a larger one", identify(served, "write").AwaitOps(t.Context(), 65), model.ErrOverloaded)
		time.AfterFunc(time.Second, last.Close)
		wantError(t, "once one has ended", identify(served, "write").AwaitOps(t.Context(), model.MaxBatchOps), nil)
	})
}

package service

import (
	"context"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// backend is the [session.Backend] of the node's own session. Its concurrent reads
// share a barrier.
type backend struct {
	reader
	barriers *session.Merger[struct{}, struct{}]
}

func newBackend(s *Service) *backend {
	b := new(backend)
	b.reader = reader{s, b.awaitSharedBarrier}
	b.barriers = session.NewMerger(func(ctx context.Context, readers []struct{}) ([]struct{}, error) {
		return readers, s.barrier(ctx)
	})
	return b
}

func (b *backend) Close() { b.barriers.Close() }

func (b *backend) Clock() uint64 { return b.service.config.Node.Route().Clock }

// usable returns an error if no wait would make the node serve.
func (b *backend) usable() error {
	switch route := b.service.config.Node.Route(); {
	case route.Stopped || b.service.closed.Load():
		return model.ErrClosedUnavailable
	case route.Witness:
		return ErrWitness
	}
	return nil
}

func (b *backend) Call(ctx context.Context, call *messages.Call) (*messages.Reply, error) {
	if err := b.usable(); err != nil {
		return nil, err
	}
	return b.service.config.Node.Call(ctx, call), nil
}

func (b *backend) awaitSharedBarrier(ctx context.Context, by time.Time, stale bool) error {
	if err := b.usable(); err != nil || stale {
		return err
	}
	_, err := b.barriers.Do(ctx, by, struct{}{})
	return err
}

func (b *backend) Leadership(ctx context.Context, _ time.Time) (session.Leadership, error) {
	status, err := b.service.config.Status(ctx)
	return session.Leadership{Primary: status.Primary, Available: status.Health != kv.HealthUnavailable, Reason: status.Reason}, err
}

package model

import (
	"context"

	"github.com/heliograph-kv/heliograph/messages"
)

type fenceKey struct{}

// WithFence returns a context whose writes only the primary of the fence's term
// takes. When that term ends, cancel the context with the cause [ErrDeposed].
func WithFence(ctx context.Context, fence *messages.Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

// FenceOf returns the fence that a context carries, or nil.
func FenceOf(ctx context.Context) *messages.Fence {
	fence, _ := ctx.Value(fenceKey{}).(*messages.Fence)
	return fence
}

package heliograph

import (
	"context"
	"errors"
	"hash/maphash"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// TreeName is the tree that a load goes to, unless it is spread over many.
const TreeName = "benchmark"

// Trees is one set of keys, spread evenly over some trees.
type Trees []*kv.Tree

var spreading = maphash.MakeSeed()

func (t Trees) of(key string) *kv.Tree { return t[maphash.String(spreading, key)%uint64(len(t))] }

// Put writes one key.
func (t Trees) Put(ctx context.Context, key string, value []byte) error {
	_, err := t.of(key).Put(ctx, key, value)
	return err
}

// Get reads one key.
func (t Trees) Get(ctx context.Context, key string) ([]byte, error) {
	entry, err := t.of(key).Get(ctx, key)
	if errors.Is(err, kv.ErrNotFound) {
		return nil, nil
	}
	return entry.Value, err
}

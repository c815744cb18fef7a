package store

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

type marshaler interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// setRow encodes a row straight into the batch.
func setRow(batch *pebble.Batch, key []byte, row marshaler) error {
	op := batch.SetDeferred(len(key), row.SizeVT())
	copy(op.Key, key)
	if _, err := row.MarshalToSizedBufferVT(op.Value); err != nil {
		return err
	}
	return op.Finish()
}

// getRow hands a row to decode, if it exists. The bytes last only for that call.
func getRow(reader pebble.Reader, key []byte, decode func([]byte) error) (found bool, err error) {
	value, closer, err := reader.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, errors.Join(malformedRow(decode(value)), closer.Close())
}

// malformedRow turns an error from decoding a stored row into corruption.
func malformedRow(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: a row cannot be decoded: %w", datadir.ErrCorrupt, err)
}

// readMeta returns the meta row, or that of an empty state. With durable set it
// ignores what has not been flushed.
func readMeta(reader pebble.Reader, durable bool) (*messages.StateMeta, error) {
	iter, err := reader.NewIter(&pebble.IterOptions{
		LowerBound:                metaKey(),
		UpperBound:                prefixEnd(metaKey()),
		OnlyReadGuaranteedDurable: durable,
	})
	if err != nil {
		return nil, err
	}
	meta := &messages.StateMeta{Applied: new(messages.EntryID)}
	if iter.First() {
		err = malformedRow(meta.UnmarshalVT(iter.Value()))
	}
	return meta, errors.Join(iter.Close(), err)
}

func readTrees(db *pebble.DB) ([]*messages.TreeInfo, error) {
	space := []byte{spaceTrees}
	iter, err := db.NewIter(&pebble.IterOptions{LowerBound: space, UpperBound: prefixEnd(space)})
	if err != nil {
		return nil, err
	}
	var trees []*messages.TreeInfo
	for ok := iter.First(); ok && err == nil; ok = iter.Next() {
		var stored messages.StoredTree
		err = malformedRow(stored.UnmarshalVT(iter.Value()))
		trees = append(trees, &messages.TreeInfo{Name: string(iter.Key()[1:]), Mode: stored.Mode})
	}
	return trees, errors.Join(iter.Close(), err)
}

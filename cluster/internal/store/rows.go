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

// eachRow passes visit the rows of a span, by suffix, until it wants no more. The
// bytes last only for that call. Rows that visit writes are not seen.
func eachRow(reader pebble.Reader, rows span, visit func(suffix, row []byte) (more bool, err error)) error {
	if rows.empty() {
		return nil
	}
	iter, err := reader.NewIter(&pebble.IterOptions{LowerBound: rows.lower, UpperBound: rows.upper})
	if err != nil {
		return err
	}
	return walkRows(iter, rows.prefixBytes, visit)
}

// walkRows is eachRow for an iterator, which it closes.
func walkRows(iter *pebble.Iterator, prefixBytes int, visit func(suffix, row []byte) (more bool, err error)) (err error) {
	for more := iter.First(); more; more = more && err == nil && iter.Next() {
		var row []byte
		if row, err = iter.ValueAndErr(); err == nil {
			more, err = visit(iter.Key()[prefixBytes:], row)
		}
	}
	return errors.Join(iter.Close(), err)
}

// readAll decodes every row of a space, and passes each with the rest of its key.
func readAll[M any, P interface {
	*M
	UnmarshalVT([]byte) error
}](reader pebble.Reader, space byte, take func(name string, row P)) error {
	return eachRow(reader, spanOfPrefix([]byte{space}), func(name, row []byte) (bool, error) {
		decoded := P(new(M))
		err := decoded.UnmarshalVT(row)
		take(string(name), decoded)
		return true, malformedRow(err)
	})
}

func hasRows(reader pebble.Reader, rows span) (found bool, err error) {
	err = eachRow(reader, rows, func(_, _ []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

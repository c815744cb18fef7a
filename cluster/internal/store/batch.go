package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/messages"
)

// BatchOptions describes a batch before it is filled.
type BatchOptions struct {
	// Bytes is about how much its rows will take. It grows if they take more.
	Bytes int
	// Readable lets it be read, at the cost of an index of its rows.
	Readable bool
}

// Batch is changes that take effect together. If it is readable, its Reader sees
// the rows as they will then be. It is valid only during the call that it was passed to.
type Batch struct {
	Reader
	// Committed reads the rows as they were before the batch, and is always usable.
	Committed Reader
	// feed is nil in format 1.
	feed   *feedWriter
	keeper *keeper
}

// Write commits a batch atomically and without a sync, together with the meta that
// fill returns, which nobody may change afterwards. An error from fill fails the
// store. After any error fill may still be running, on another goroutine.
func (s *Store) Write(options BatchOptions, fill func(Batch) (*messages.StateMeta, error)) error {
	return s.writeOrGiveUp(func() error {
		b, err := s.newBatch(options)
		if err != nil {
			return err
		}
		defer b.batch.Close()
		meta, err := fill(b)
		if err != nil {
			return err
		}
		if err := errors.Join(b.SetMessage(metaKey(), meta), s.feedWriter.flush()); err != nil {
			return err
		}
		s.pacer.noteWrite()
		s.keeper.noteWrite(b.batch)
		s.commitMu.Lock()
		defer s.commitMu.Unlock()
		if err := s.gaps.cutBy(b.batch); err != nil {
			return err
		}
		if err = b.batch.Commit(pebble.NoSync); err == nil {
			s.meta.Store(meta)
		}
		return err
	})
}

func (s *Store) newBatch(options BatchOptions) (Batch, error) {
	b := Batch{Committed: Reader{db: s.db}, keeper: &s.keeper}
	// A roster of level 2 is applied only once the directory is stamped, and for good.
	if s.Meta().Membership.GetLevel() > messages.FirstLevel {
		if s.db.FormatMajorVersion() < pebbleFormat2 {
			if err := s.db.RatchetFormatMajorVersion(pebbleFormat2); err != nil {
				return Batch{}, err
			}
		}
		b.feed = &s.feedWriter
	}
	if bytes := options.Bytes + s.Meta().SizeVT(); options.Readable {
		b.batch = s.db.NewIndexedBatchWithSize(bytes)
	} else {
		b.batch = s.db.NewBatchWithSize(bytes)
	}
	return b, nil
}

// Message is a protobuf message with generated code to encode it.
type Message interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// SetMessage encodes a row straight into the batch.
func (b *Batch) SetMessage(key []byte, row Message) error {
	op := b.batch.SetDeferred(len(key), row.SizeVT())
	copy(op.Key, key)
	if _, err := row.MarshalToSizedBufferVT(op.Value); err != nil {
		return err
	}
	return op.Finish()
}

// Bytes returns the size of the changes so far.
func (b *Batch) Bytes() int { return b.batch.Len() }

// Set copies a row into the batch.
func (b *Batch) Set(key, row []byte) error { return b.batch.Set(key, row, nil) }

// Delete removes a row, if it exists.
func (b *Batch) Delete(key []byte) error { return b.batch.Delete(key, nil) }

// DeleteSpan removes any number of rows at the cost of one. Each call slows later
// reads a little, until a compaction.
func (b *Batch) DeleteSpan(rows Span) error {
	bytes, err := b.Committed.db.EstimateDiskUsage(rows.Lower, rows.Upper)
	b.keeper.deleted.Add(bytes)
	return errors.Join(err, b.batch.DeleteRange(rows.Lower, rows.Upper, nil))
}

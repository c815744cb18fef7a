package store

import (
	"errors"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heliograph-kv/heliograph/messages"
)

// Visitor is given a span's rows in turn, until it wants no more. The bytes last
// only for that call.
type Visitor func(suffix, row []byte) (more bool, err error)

// Reader reads rows. It is valid only during the call that it was passed to.
type Reader struct {
	// Exactly one is set. Behind an interface, each call's arguments would move to the heap.
	db     *pebble.DB
	batch  *pebble.Batch
	frozen *pebble.Snapshot
}

func (r Reader) get(key []byte) ([]byte, io.Closer, error) {
	if r.batch != nil {
		return r.batch.Get(key)
	}
	if r.frozen != nil {
		return r.frozen.Get(key)
	}
	return r.db.Get(key)
}

func (r Reader) newIter(options *pebble.IterOptions) (*pebble.Iterator, error) {
	if r.batch != nil {
		return r.batch.NewIter(options)
	}
	if r.frozen != nil {
		return r.frozen.NewIter(options)
	}
	return r.db.NewIter(options)
}

// Get hands a row to decode, if it exists. The bytes last only for that call. An
// error from decode is returned as [Malformed].
func (r Reader) Get(key []byte, decode func(row []byte) error) (found bool, err error) {
	row, closer, err := r.get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	// A separated value that cannot be read comes back empty, and only Close says why.
	if len(row) == 0 {
		if err := closer.Close(); err != nil {
			return false, err
		}
		return true, Malformed(decode([]byte{}))
	}
	return true, errors.Join(Malformed(decode(row)), closer.Close())
}

// Each visits the rows of a span. It does not see rows that visit writes.
func (r Reader) Each(rows Span, visit Visitor) error {
	iterator, err := r.iterate(rows)
	if err != nil {
		return err
	}
	return iterator.Each(visit)
}

// Any reports whether a span has a row.
func (r Reader) Any(rows Span) (found bool, err error) {
	err = r.Each(rows, func(_, _ []byte) (bool, error) {
		found = true
		return false, nil
	})
	return found, err
}

// Iterator is the rows of a span as they were when it was made. The zero value has none.
type Iterator struct {
	source      *pebble.Iterator
	prefixBytes int
	feed        *feedReader
}

func (r Reader) iterate(rows Span) (Iterator, error) {
	if rows.empty() {
		return Iterator{}, nil
	}
	source, err := r.newIter(&pebble.IterOptions{LowerBound: rows.Lower, UpperBound: rows.Upper})
	return Iterator{source: source, prefixBytes: rows.PrefixBytes}, err
}

// Each visits the rows, and releases the iterator.
func (it Iterator) Each(visit Visitor) (err error) {
	if it.source == nil {
		return nil
	}
	for more := it.source.First(); more; more = more && err == nil && it.source.Next() {
		var row []byte
		if row, err = it.feed.rowAt(it.source); err == nil {
			more, err = visit(it.source.Key()[it.prefixBytes:], row)
		}
	}
	return errors.Join(it.source.Close(), it.feed.close(), err)
}

// View is a Reader of the committed rows. Writes go on meanwhile, so two reads may
// see different moments unless they are made within [View.Hold].
type View struct {
	Reader
	store *Store
}

// Read runs read with a view. An error from read fails the store, so it must not
// return one that is only its caller's mistake.
func (s *Store) Read(read func(View) error) error {
	// The lock is polled, because a replacement that fails may keep it for good.
	for !s.replaceMu.TryRLock() {
		select {
		case <-s.failed:
			return s.Err()
		case <-time.After(time.Millisecond):
		}
	}
	defer s.replaceMu.RUnlock()
	return s.use(func() error { return read(s.view()) })
}

func (s *Store) view() View { return View{Reader{db: s.db}, s} }

// Hold runs read while the rows and the meta stand still. Writes wait for it.
func (v View) Hold(read func(*messages.StateMeta) error) error {
	v.store.commitMu.RLock()
	defer v.store.commitMu.RUnlock()
	return read(v.store.Meta())
}

// Freeze runs read with the rows and the meta of one moment. Unlike Hold, it lets writes go on.
func (v View) Freeze(read func(View, *messages.StateMeta) error) error {
	v.store.commitMu.RLock()
	frozen, meta := v.db.NewSnapshot(), v.store.Meta()
	v.store.commitMu.RUnlock()
	return errors.Join(read(View{Reader{frozen: frozen}, v.store}, meta), frozen.Close())
}

// Glance is Freeze for a read of a few rows, which costs less than a snapshot does. If a write comes
// between, it runs read again, and only that run counts.
func (v View) Glance(read func(View, *messages.StateMeta) error) error {
	before := v.settledMeta()
	if err := read(v, before); v.settledMeta() == before {
		return err
	}
	return v.Freeze(read)
}

// settledMeta waits for a write that is under way.
func (v View) settledMeta() *messages.StateMeta {
	v.store.commitMu.RLock()
	defer v.store.commitMu.RUnlock()
	return v.store.Meta()
}

// Feed captures a span of the feed, which no other method of a Reader can read. It reads
// nothing yet. The caller must be within [View.Hold], and must call [Iterator.Each]
// once, while the view is still valid.
func (v View) Feed(rows Span) (Iterator, error) {
	iterator, err := v.iterate(rows)
	if iterator.source != nil {
		iterator.feed = v.store.newFeedReader()
	}
	return iterator, err
}

// DiskBytes estimates what a span takes on disk. Rows that are only in memory count for nothing.
func (v View) DiskBytes(rows Span) (uint64, error) {
	return v.store.db.EstimateDiskUsage(rows.Lower, rows.Upper)
}

package store

import (
	"errors"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

// Dump is the whole state as of one moment. It belongs to one goroutine, and
// holds disk space until it is closed.
type Dump struct {
	moment *moment
	meta   *messages.StateMeta
}

// Dump captures the state. It copies nothing yet.
func (s *Store) Dump() (*Dump, error) {
	d := new(Dump)
	err := s.use(func() (err error) {
		d.moment = s.newMoment(metaKey(), []byte{spaceEnd}, false)
		d.meta, err = readMeta(d.moment.snapshot, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Meta describes the captured state. The caller must not change it.
func (d *Dump) Meta() *messages.StateMeta { return d.meta }

// Stream writes the dump to w. Equal states give equal bytes. If progress is not
// nil, it is told after each frame of the bytes so far and an estimated
// percentage, which is 100 only at the end.
func (d *Dump) Stream(w io.Writer, progress func(bytes uint64, percent uint32)) error {
	if err := d.moment.store.usable(); err != nil {
		return err
	}
	if progress == nil {
		progress = func(uint64, uint32) {}
	}
	frames, err := newFrameWriter(w)
	if err != nil {
		return err
	}
	if err := frames.writePart(&messages.DumpPart{Meta: d.meta}); err != nil {
		return err
	}
	var percent uint32
	d.moment.lower, d.moment.exhausted = prefixEnd(metaKey()), false
	for !d.moment.exhausted {
		err := d.moment.visitPage(func(key, value []byte) (bool, error) {
			err := frames.addRow(key, value)
			return frames.bodyBytes() < pageBytes, err
		})
		if err != nil {
			return err
		}
		if frames.bodyBytes() == 0 {
			break
		}
		if err := frames.endFrame(); err != nil {
			return err
		}
		percent = max(percent, d.estimatePercent())
		progress(frames.written, percent)
	}
	if err := frames.writeTrailer(); err != nil {
		return err
	}
	progress(frames.written, 100)
	return nil
}

// estimatePercent weighs the tables behind the dump's position against all of them.
func (d *Dump) estimatePercent() uint32 {
	var done, total uint64
	s := d.moment.store
	// A failure shows at the next page.
	_ = s.use(func() error {
		var doneErr, totalErr error
		done, doneErr = s.db.EstimateDiskUsage(metaKey(), d.moment.lower)
		total, totalErr = s.db.EstimateDiskUsage(metaKey(), []byte{spaceEnd})
		return errors.Join(doneErr, totalErr)
	})
	return uint32(min(99, 100*done/max(total, 1)))
}

// Close releases the dump. Closing again does nothing.
func (d *Dump) Close() { d.moment.close() }

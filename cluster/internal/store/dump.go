package store

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// Dump is the whole state as of one moment. It belongs to one goroutine, and
// holds disk space until it is closed.
type Dump struct {
	rows *Snapshot
	meta *messages.StateMeta
	// excerpt is set in a backup.
	excerpt *Excerpt
	// lastKey is that of the last row passed, and keyBeforePage what that was when the page began.
	lastKey, keyBeforePage []byte
}

// Excerpt is the part of a state that a backup holds. Its functions may see a row twice.
type Excerpt struct {
	Meta *messages.StateMeta
	// Omits is given each key, and the one before it.
	Omits func(previous, key []byte) bool
	// Edit returns what to write for a row that is not omitted, if anything.
	Edit func(key, row []byte) (edited []byte, keep bool, err error)
}

// Dump captures the state. It copies nothing yet.
func (s *Store) Dump() (*Dump, error) {
	d := new(Dump)
	err := s.Read(func(v View) error {
		return v.Hold(func(meta *messages.StateMeta) error {
			d.rows, d.meta = v.Snapshot(Span{Lower: metaKey(), Upper: endKey()}, false), meta
			d.rows.feed, d.rows.gaps = s.newFeedReader(), nil // It has the tombstones too.
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Exempt lets the dump pin any amount of disk space.
func (d *Dump) Exempt() {
	_ = d.rows.store.use(func() error { // A failure shows at the first page.
		d.rows.store.pins.exempt(d.rows)
		return nil
	})
}

// MakeBackup narrows the dump to an excerpt, and has it compressed if its format allows that.
func (d *Dump) MakeBackup(excerpt Excerpt) {
	d.meta, d.excerpt = excerpt.Meta, &excerpt
	d.rows.omits = func(key []byte) bool {
		omitted := excerpt.Omits(d.lastKey, key)
		d.lastKey = append(d.lastKey[:0], key...)
		return omitted
	}
}

// Meta describes the captured state. The caller must not change it.
func (d *Dump) Meta() *messages.StateMeta { return d.meta }

// Level is the site's, which is the newest format that all its members read.
func (d *Dump) Level() uint32 { return messages.Level(d.meta.Membership.GetLevel()) }

// Stream writes the dump to w in a format. Equal states give equal bytes. If the
// rows need a later format, it writes nothing and returns model.ErrNeedsUpgrade.
//
// If progress is not nil, it is told after each frame of the bytes so far and an
// estimated percentage, which is 100 only at the end.
func (d *Dump) Stream(w io.Writer, format uint32, relay model.Relay, progress func(bytes uint64, percent uint32)) error {
	if err := d.rows.store.Err(); err != nil {
		return err
	}
	meta, err := metaInFormat(d.meta, format)
	if err != nil {
		return err
	}
	if progress == nil {
		progress = func(uint64, uint32) {}
	}
	out, err := newFrameWriter(w, format, relay)
	if err != nil {
		return err
	}
	if err := out.writePart(&messages.DumpPart{Meta: meta}); err != nil {
		return err
	}
	var percent uint32
	packs := d.excerpt != nil && format > messages.FirstLevel
	for d.start(); !d.rows.exhausted; {
		err := out.writeFrame(model.Changes, func(next *frame, again bool) error {
			if err := d.fill(next, again); err != nil || !packs {
				return err
			}
			return next.pack()
		})
		if err != nil {
			return err
		}
		percent = max(percent, d.estimatePercent())
		progress(out.written, percent)
	}
	if err := out.writeTrailer(); err != nil {
		return err
	}
	progress(out.written, 100)
	return nil
}

// start goes to the first row after the meta.
func (d *Dump) start() {
	d.rows.rest.Lower, d.rows.exhausted, d.lastKey = prefixEnd(metaKey()), false, nil
}

func (d *Dump) fill(next *frame, again bool) error {
	if again {
		d.rows.Rewind()
		d.lastKey = d.keyBeforePage
	}
	d.keyBeforePage = slices.Clone(d.lastKey)
	return d.rows.VisitPage(func(key, row []byte) (keep bool, err error) {
		if d.excerpt != nil {
			if row, keep, err = d.excerpt.Edit(key, row); !keep || err != nil {
				return true, err
			}
		}
		err = next.addRow(key, row)
		return next.bodyBytes() < pageBytes, err
	})
}

// metaInFormat returns the meta as a dump of that format holds it.
func metaInFormat(meta *messages.StateMeta, format uint32) (*messages.StateMeta, error) {
	switch {
	case format < messages.FirstLevel || format > messages.MaxLevel:
		return nil, fmt.Errorf("%w: this release writes formats %d to %d, not %d", model.ErrInvalid, messages.FirstLevel, messages.MaxLevel, format)
	case meta.Format > format:
		return nil, fmt.Errorf("%w: the data needs format %d, and format %d was asked for", model.ErrNeedsUpgrade, meta.Format, format)
	case format == messages.FirstLevel && meta.Membership != nil:
		// Release 1 would keep fields that it does not know, and hand them on as its own.
		meta = proto.CloneOf(meta)
		meta.Membership.Level, meta.Membership.AsFounded, meta.Expiry, meta.OldSites = 0, false, nil, nil
	}
	return meta, nil
}

// estimatePercent weighs the tables behind the dump's position against all of them.
func (d *Dump) estimatePercent() uint32 {
	var done, total uint64
	s := d.rows.store
	// A failure shows at the next page.
	_ = s.use(func() error {
		var doneErr, totalErr error
		done, doneErr = s.db.EstimateDiskUsage(metaKey(), d.rows.rest.Lower)
		total, totalErr = s.db.EstimateDiskUsage(metaKey(), endKey())
		return errors.Join(doneErr, totalErr)
	})
	return uint32(min(99, 100*done/max(total, 1)))
}

// Close releases the dump. Closing again does nothing.
func (d *Dump) Close() { d.rows.Close() }

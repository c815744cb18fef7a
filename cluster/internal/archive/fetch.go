package archive

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	windowBytes = 1 << 20
	// maxHeadBytes leaves room for what later releases add.
	maxHeadBytes = 4 << 10
	// dumpStart is how a node of release 1 answers, whatever it is asked.
	dumpStart = "HELIO"
)

var errRelease1 = fmt.Errorf("%w: the node runs release 1, which cannot feed an archive", model.ErrNeedsUpgrade)

// fetch makes one request, and passes read the head and the rest of the answer.
func (k *keeper) fetch(ctx context.Context, request *messages.BackupRequest, read func(*messages.ArchiveHead, *bufio.Reader) error) error {
	received, sent := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	fetched := make(chan struct{})
	go func() {
		defer close(fetched)
		sent.CloseWithError(k.Fetch(ctx, sent, request))
	}()
	defer func() {
		cancel()
		_ = received.Close() // It never fails.
		<-fetched
	}()
	r, head := bufio.NewReaderSize(received, 64<<10), new(messages.ArchiveHead)
	if start, err := r.Peek(len(dumpStart)); err != nil {
		return err
	} else if string(start) == dumpStart {
		return errRelease1
	}
	if err := (protodelim.UnmarshalOptions{MaxSize: maxHeadBytes}).UnmarshalFrom(r, head); err != nil {
		return err
	}
	return read(head, r)
}

// fetched is a piece that has been written, and has no name yet.
type fetched struct {
	*draft
	header
	// These two are of changes. stepped is set if they begin a run because of the site's clock.
	clock   reading
	stepped bool
}

// write makes a file of one piece.
func (k *keeper) write(h header, fill func(*header, io.Writer) error) (*fetched, error) {
	d, err := newDraft(k.Dir)
	if err != nil {
		return nil, err
	}
	f := &fetched{draft: d, header: h}
	if err := writePiece(d.File, &f.header, k.Recipients, func(w io.Writer) error { return fill(&f.header, w) }); err != nil {
		d.discard()
		return nil, err
	}
	return f, nil
}

// headerFor returns that of a piece with nothing in it yet.
func headerFor(head *messages.ArchiveHead, archive, run uint32) header {
	at := head.GetAt()
	h := header{
		Place:  Place{Archive: archive, Run: run, After: at.GetIndex(), Last: at.GetIndex(), Time: int64(head.Time)},
		SiteID: at.GetSiteId(), AfterChecksum: at.GetChecksum(), LastChecksum: at.GetChecksum(),
	}
	copy(h.Site[:], head.Site)
	return h
}

// fetchBase checks the dump as it passes.
func (k *keeper) fetchBase(ctx context.Context, run Place) (base *fetched, err error) {
	err = k.fetch(ctx, &messages.BackupRequest{Base: true}, func(head *messages.ArchiveHead, dump *bufio.Reader) error {
		h := headerFor(head, run.Archive, run.Run)
		h.IsBase = true
		base, err = k.write(h, func(_ *header, w io.Writer) error {
			_, err := state.Verify(io.TeeReader(dump, w))
			return err
		})
		return err
	})
	if err == nil {
		// Here, so that the changes never wait for so long a sync.
		if err = base.Sync(); err != nil {
			base.discard()
		}
	}
	return base, err
}

// fetchChanges returns the entries that follow the archive's end. If the site has none that
// do, it returns the mark that begins a new run.
func (k *keeper) fetchChanges(ctx context.Context) (changes *fetched, caughtUp bool, err error) {
	request := &messages.BackupRequest{Changes: k.end.cursor(), Restorable: k.restorable && k.stored}
	asked := time.Now()
	err = k.fetch(ctx, request, func(head *messages.ArchiveHead, entries *bufio.Reader) error {
		if k.end.Run != 0 && head.Site != k.end.site() {
			return otherSite{k.Dir, k.end.site(), head.Site}
		}
		h := headerFor(head, k.end.Archive, k.end.Run)
		clock := reading{h.Time, asked, time.Now()}
		goesOn := proto.Equal(head.At, request.Changes)
		stepped := goesOn && k.clockHasStepped(clock)
		if !goesOn || stepped {
			h.Run++
		}
		changes, err = k.write(h, func(h *header, w io.Writer) (err error) {
			caughtUp, err = k.pack(h, head.Applied, entries, w)
			// A clock that is set back a little must not make a span shrink.
			if h.Run == k.end.Run {
				h.Time = max(h.Time, k.end.Time)
			}
			return err
		})
		if err == nil {
			changes.clock, changes.stepped = clock, stepped
		}
		return err
	})
	return changes, caughtUp, err
}

// pack compresses entries, and completes their header.
func (k *keeper) pack(h *header, applied uint64, entries *bufio.Reader, w io.Writer) (caughtUp bool, err error) {
	k.encoder.Reset(w)
	var last *messages.Entry
	err = eachEntry(entries, h.After, func(entry *messages.Entry) error {
		last = entry
		_, err := protodelim.MarshalTo(k.encoder, entry)
		return err
	})
	if err != nil {
		return false, err
	}
	if last != nil {
		h.Last, h.LastChecksum = last.Index, last.Checksum()
	}
	if caughtUp = h.Last >= applied; !caughtUp {
		stamp, err := stampOf(cmp.Or(last, new(messages.Entry)))
		if err != nil {
			return false, err
		}
		h.Time = min(h.Time, stamp)
	}
	return caughtUp, k.encoder.Close()
}

// otherSite is a mistake that waiting does not mend.
type otherSite struct{ dir, archived, reached string }

func (e otherSite) Error() string {
	return fmt.Sprintf("%s is an archive of site %q, and this is site %q; give each site a directory of its own", e.dir, e.archived, e.reached)
}

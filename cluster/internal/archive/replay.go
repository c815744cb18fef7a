package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/zstd"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

// applyBytes of entries are applied at a time.
const applyBytes = 1 << 20

// replay makes the backup that would have been taken at the source's moment.
func (b *Backup) replay(source Source, progress Progress) error {
	files, err := list(source.Path)
	if err != nil {
		return err
	}
	c, err := files.chainFor(source.At)
	if err != nil {
		return err
	}
	r := &replayer{Source: source, files: files, last: c.last, progress: progress}
	if b.Moment = source.At.UTC(); source.At.IsZero() {
		b.Moment = c.Through
	}
	fs := b.scratch.FS
	stateDir, path := fs.PathJoin(b.scratch.Dir, "state"), fs.PathJoin(b.scratch.Dir, "backup")
	if err := fs.MkdirAll(b.scratch.Dir, 0o700); err != nil {
		return err
	}
	if r.state, err = state.Open(state.Options{FS: fs, Dir: stateDir, CacheBytes: b.scratch.CacheBytes}); err != nil {
		return err
	}
	if err = r.run(c.baseFor(b.Moment)); err == nil {
		b.bytes, err = r.save(fs, path)
	}
	if err := errors.Join(err, r.state.Close(), fs.RemoveAll(stateDir)); err != nil {
		return err
	}
	b.file, err = fs.Open(path)
	return err
}

// replayer builds the state of a moment.
type replayer struct {
	Source
	files *listing
	// last is the entry to stop after. It is lowered on meeting one that is too late.
	last  uint64
	state *state.State
	// end is the last piece that was used.
	end     header
	decoder *zstd.Decoder
	// waiting has yet to be applied.
	waiting      []*messages.Entry
	waitingBytes int

	progress    Progress
	done, total int64
}

func (r *replayer) run(base Place) (err error) {
	route := r.files.route(base.Run, base.Last)
	r.total = r.files.sizeOf(base)
	for _, p := range route {
		if r.total += r.files.sizeOf(p); !r.At.IsZero() && p.moment().After(r.At) {
			break
		}
	}
	if r.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowBytes)); err != nil {
		return err
	}
	defer r.decoder.Close()
	for err = r.use(base, r.install); err == nil && r.end.Last < r.last; {
		if len(route) == 0 || route[0].After > r.end.Last {
			return fmt.Errorf("the file of the changes after entry %d has gone", r.end.Last)
		}
		next := route[0]
		if route, err = route[1:], r.use(next, r.applyPiece); !errors.Is(err, os.ErrNotExist) {
			continue
		}
		// An archive that is being kept may have merged the file meanwhile.
		if files, listErr := list(r.Path); listErr == nil && !slices.Contains(files.changes, next) {
			route, err = files.route(base.Run, r.end.Last), nil
		}
	}
	if err != nil {
		return err
	}
	return r.applyWaiting()
}

// use passes on the payloads of those of a file's pieces that come next.
func (r *replayer) use(file Place, take func(header, io.Reader) error) error {
	standStill := func(_, _ int64) error { return r.progress(min(r.done, r.total), r.total) }
	return r.files.withPieces(file, standStill, func(pieces []piece) error {
		for _, p := range pieces {
			if !p.IsBase && (p.Last <= r.end.Last || r.end.Last >= r.last) {
				continue
			}
			if !p.IsBase && !p.continues(&r.end) {
				return errors.New("it is of another log than the files before it")
			}
			payload, err := p.open(r.Identities, func(read, _ int64) error { return r.progress(min(r.done+read, r.total), r.total) })
			if err == nil {
				err = take(p.header, payload)
			}
			if r.end, r.done = p.header, r.done+headerBytes+p.PayloadBytes; err != nil {
				return err
			}
		}
		return nil
	})
}

// continues tells a piece of the same log from one that only has the right numbers.
func (h *header) continues(earlier *header) bool {
	canTell := h.After == earlier.Last && h.AfterChecksum != 0 && earlier.LastChecksum != 0
	return h.SiteID == earlier.SiteID && (!canTell || h.AfterChecksum == earlier.LastChecksum)
}

func (r *replayer) install(_ header, dump io.Reader) error {
	staged, err := r.state.Stage(bufio.NewReader(dump))
	if err != nil {
		return err
	}
	defer staged.Discard()
	return r.state.Install(staged, staged.Summary().Meta)
}

func (r *replayer) applyPiece(h header, packed io.Reader) error {
	if err := r.decoder.Reset(packed); err != nil {
		return err
	}
	return eachEntry(bufio.NewReader(r.decoder), h.After, func(entry *messages.Entry) error {
		if entry.Index <= r.end.Last || entry.Index > r.last {
			return nil
		}
		if !r.At.IsZero() {
			// A stamp from after the entry was archived is a wrong clock's, and would hide all that follows.
			if stamp, err := stampOf(entry); err != nil || (time.Unix(0, stamp).After(r.At) && time.Duration(stamp-h.Time) < maxClockStep) {
				r.last = entry.Index - 1
				return err
			}
		}
		if r.waiting, r.waitingBytes = append(r.waiting, entry), r.waitingBytes+entry.SizeVT(); r.waitingBytes < applyBytes {
			return nil
		}
		return r.applyWaiting()
	})
}

func (r *replayer) applyWaiting() error {
	_, err := r.state.Apply(r.waiting, nil)
	r.waiting, r.waitingBytes = nil, 0
	return err
}

// save needs no sync, since a crash begins the restore again.
func (r *replayer) save(fs vfs.FS, path string) (bytes int64, err error) {
	dump, err := r.state.Backup()
	if err != nil {
		return 0, err
	}
	defer dump.Close()
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return 0, err
	}
	out := iofunc.Writer(func(data []byte) (int, error) {
		if err := r.progress(r.total, r.total); err != nil {
			return 0, err
		}
		bytes += int64(len(data))
		return file.Write(data)
	})
	// The base's roster does not show a level that was raised later.
	err = dump.Stream(out, max(dump.Level(), dump.Meta().Format), model.Once, nil)
	return bytes, errors.Join(err, file.Close())
}

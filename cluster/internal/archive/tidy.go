package archive

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

const (
	// Small files of changes are merged once there are so many, or they come to so much.
	mergedFiles, mergedBytes = 600, 32 << 20
	// Fewer changes than this are quick to replay, however small the base is.
	minBytesBetweenBases = 32 << 20
)

// tidy goes by what the directory has, so it also mends what a crash or a person has done there.
func (k *keeper) tidy(ctx context.Context) error {
	k.tidied = time.Now()
	files, err := list(k.Dir)
	if err != nil {
		k.restorable = false
		return err
	}
	// A wrong clock at one end is not enough to prune too much.
	oldest := time.Unix(0, min(k.end.Time, k.steadyNow())).Add(-k.Keep)
	err = files.remove(files.outdated(oldest))
	chains := files.chains()
	k.restorable = len(chains) > 0 && chains[len(chains)-1].has(k.end.Place)
	if reason := k.whyBase(files, chains); reason != "" {
		k.beginBase(ctx, reason)
	}
	k.announce(chains)
	return cmp.Or(err, files.removeOldMarks(k.end.Run), files.mergeSmall(k.end.Run))
}

// announce logs the spans when they have changed by more than growing at the end.
func (k *keeper) announce(chains []*chain) {
	var starts []int64
	for _, c := range chains {
		starts = append(starts, c.bases[0].Time)
	}
	if !slices.Equal(starts, k.starts) && len(chains) > 0 {
		k.Logger.Info("the archive can restore", "moments", describe(chains))
	}
	k.starts = starts
}

// whyBase says why the archive needs a new base, if it does.
func (k *keeper) whyBase(files *listing, chains []*chain) string {
	switch {
	case len(files.bases) == 0:
		return "the archive has none yet"
	case !k.restorable:
		return "the latest changes follow no base"
	case k.rekeyed:
		return "the recipients have changed"
	}
	base := newest(chains[len(chains)-1].bases)
	since := files.sizeOf(files.route(base.Run, base.Last)...)
	switch {
	case since > max(files.sizeOf(base), minBytesBetweenBases):
		return "the changes since the last one have outgrown it"
	case k.end.Last > base.Last && k.end.moment().Sub(base.moment()) > k.Keep/2:
		return "old changes can be pruned only up to a base"
	}
	return ""
}

// outdated returns the files that no moment from oldest on needs, bases first. The latest span always stays.
func (l *listing) outdated(oldest time.Time) []Place {
	chains := l.chains()
	if len(chains) == 0 {
		return slices.DeleteFunc(slices.Clone(l.changes), func(p Place) bool { return !p.moment().Before(oldest) })
	}
	// A span that a wrong clock has put in the future is no newer than the one that follows it.
	isMisdated := func(c, next *chain) bool {
		return c.From.After(chains[len(chains)-1].Through) && next.From.Before(oldest)
	}
	for len(chains) > 1 && (chains[0].Through.Before(oldest) || isMisdated(chains[0], chains[1])) {
		chains = chains[1:]
	}
	first := chains[0].baseFor(oldest)
	return slices.DeleteFunc(l.all(), func(p Place) bool {
		return cmp.Or(cmp.Compare(p.Run, first.Run), cmp.Compare(p.Last, first.Last), cmp.Compare(p.Time, first.Time)) >= 0
	})
}

// remove takes files off the disk and off the listing.
func (l *listing) remove(files []Place) (err error) {
	gone := map[Place]bool{}
	for _, p := range files {
		if err = os.Remove(l.path(p)); err != nil {
			break
		}
		gone[p] = true
	}
	l.bases, l.changes = slices.DeleteFunc(l.bases, func(p Place) bool { return gone[p] }), slices.DeleteFunc(l.changes, func(p Place) bool { return gone[p] })
	return err
}

// removeOldMarks takes many at a time, and seldom, so that a tool which is copying the directory rarely misses a file.
func (l *listing) removeOldMarks(run uint32) error {
	marks := slices.DeleteFunc(slices.Clone(l.changes), func(p Place) bool { return p.Run != run || !p.isMark() })
	if len(marks) < 2*mergedFiles {
		return nil
	}
	return l.remove(marks[:len(marks)-mergedFiles])
}

// mergeSmall joins a run's latest small files, if there are enough. Their parts go only at the next merge,
// so that a tool which is copying the directory finds either them or the merged file.
func (l *listing) mergeSmall(run uint32) error {
	_, merged := l.split()
	var mergedThrough uint64
	if n := len(merged); n > 0 && merged[n-1].Run == run {
		mergedThrough = merged[n-1].Last
	}
	var (
		small []Place
		bytes int64
	)
	for _, p := range l.route(run, mergedThrough) {
		if n := len(small); n > 0 && (small[n-1].Last != p.After || bytes >= mergedBytes) {
			small, bytes = nil, 0 // There is a hole, or one file was large by itself.
		}
		if small, bytes = append(small, p), bytes+l.sizeOf(p); len(small) >= mergedFiles || (len(small) > 1 && bytes >= mergedBytes) {
			if err := l.join(small); err != nil {
				return err
			}
			return l.remove(merged)
		}
	}
	return nil
}

func (l *listing) join(parts []Place) error {
	d, err := newDraft(l.dir)
	if err != nil {
		return err
	}
	defer d.discard()
	for _, part := range parts {
		err := l.withPieces(part, unwatched, func(pieces []piece) (err error) {
			for _, p := range pieces {
				if err = binary.Write(d, binary.LittleEndian, p.header); err == nil {
					_, err = io.Copy(d.File, p.payload)
				}
				if err != nil {
					break
				}
			}
			return err
		})
		// The hole that it leaves is a gap, which calls for a new base.
		if _, isSpoilt := errors.AsType[spoilt](err); isSpoilt {
			return errors.Join(fmt.Errorf("%w; it is set aside, and THE ARCHIVE HAS A GAP", err), os.Rename(l.path(part), l.path(part)+spoiltSuffix))
		} else if err != nil {
			return err
		}
	}
	whole := parts[len(parts)-1]
	whole.After = parts[0].After
	return d.publish(whole)
}

package engine

import (
	"errors"
	"io"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/raftlog"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// An archive is sent entries a page at a time, and asks again after so many bytes.
	changesPageBytes, maxChangesBytes = 256 << 10, 32 << 20
	// An archive counts as a backup this often, since each time takes an entry of the log.
	archiveCountsEvery = time.Minute
)

// Backup implements service.Node.
func (e *Engine) Backup(w io.Writer, request *messages.BackupRequest, asOf time.Time, relay model.Relay) (err error) {
	l := e.life.Load()
	if _, err := l.readableState(); err != nil {
		return err
	}
	switch {
	case request.Changes != nil:
		caughtUp, err := l.storage.sendChanges(w, request.Changes, asOf, relay)
		if caughtUp && request.Restorable && asOf.Sub(e.LastBackup()).Abs() >= archiveCountsEvery {
			l.noteBackup(asOf)
		}
		return err
	case request.Base:
		return l.storage.sendBase(w, relay)
	}
	dump, err := l.storage.Backup()
	if err != nil {
		return err
	}
	defer dump.Close()
	if err = dump.Stream(w, min(messages.Level(request.NewestFormat), dump.Level()), relay, nil); err == nil {
		l.noteBackup(asOf)
	}
	return err
}

// noteBackup tells the site, which keeps the time from level 2. A backup is no worse for a failure to.
func (l *life) noteBackup(moment time.Time) {
	l.engine.backedUp.Store(uint64(moment.UnixNano()))
	l.callBriefly(messages.UpkeepCall(&messages.Upkeep{Step: &messages.Upkeep_BackedUp{BackedUp: uint64(moment.UnixNano())}}))
}

// LastBackup returns the moment of the latest backup that the node knows of, or zero.
func (e *Engine) LastBackup() time.Time {
	if moment := max(e.backedUp.Load(), e.life.Load().meta().GetBackedUp()); moment != 0 {
		return time.Unix(0, int64(moment)).UTC()
	}
	return time.Time{}
}

func (s *storage) sendBase(w io.Writer, relay model.Relay) error {
	dump, err := s.Base()
	if err != nil {
		return err
	}
	defer dump.Close()
	if err := sendHead(w, headOf(dump.Meta(), time.Now()), relay); err != nil {
		return err
	}
	return dump.Stream(w, messages.MaxLevel, relay, nil)
}

func headOf(meta *messages.StateMeta, moment time.Time) *messages.ArchiveHead {
	roster, applied := meta.Membership, meta.Applied.Index
	return &messages.ArchiveHead{Site: roster.Site, At: &messages.LogCursor{SiteId: roster.SiteId, Index: applied}, Applied: applied, Time: uint64(moment.UnixNano())}
}

func sendHead(w io.Writer, head *messages.ArchiveHead, relay model.Relay) error {
	return relay(model.Mark, func() error {
		_, err := protodelim.MarshalTo(w, head)
		return err
	})
}

// sendChanges sends the applied entries after a cursor. If the log does not go on from there, it says where the log ends.
func (s *storage) sendChanges(w io.Writer, after *messages.LogCursor, asOf time.Time, relay model.Relay) (caughtUp bool, err error) {
	meta := s.Meta()
	head := headOf(meta, asOf)
	goesOn, err := s.goesOnFrom(after, meta)
	if goesOn {
		head.At = after
	} else if err == nil {
		head.At.Checksum, err = s.checksumAt(head.At.Index, meta)
	}
	if err == nil {
		err = sendHead(w, head, relay)
	}
	next := head.At.Index + 1
	for sent := 0; err == nil && next <= head.Applied && sent < maxChangesBytes; {
		var count, bytes int
		err = relay(model.Changes, func() (err error) {
			count, bytes, err = s.sendEntries(w, next, head.Applied)
			return err
		})
		next, sent = next+uint64(count), sent+bytes
	}
	return goesOn && err == nil && next > head.Applied, err
}

func (s *storage) sendEntries(w io.Writer, first, last uint64) (count, bytes int, err error) {
	entries, err := s.log.Read(first, last+1, changesPageBytes)
	for _, entry := range entries {
		n, err := protodelim.MarshalTo(w, entry)
		if bytes += n; err != nil {
			return 0, 0, err
		}
	}
	return len(entries), bytes, err
}

func (s *storage) goesOnFrom(cursor *messages.LogCursor, meta *messages.StateMeta) (bool, error) {
	if cursor.SiteId != meta.Membership.SiteId || cursor.Index > meta.Applied.Index || cursor.Index < max(meta.Installed, s.log.First()-1) {
		return false, nil
	}
	checksum, err := s.checksumAt(cursor.Index, meta)
	return err == nil && (checksum == cursor.Checksum || checksum == 0 || cursor.Checksum == 0), err
}

// checksumAt returns 0 for an applied entry that the log lacks.
func (s *storage) checksumAt(index uint64, meta *messages.StateMeta) (uint32, error) {
	// Until the log has followed a snapshot, it may have other entries in the place of that one's.
	if index <= meta.Installed {
		return 0, nil
	}
	entries, err := s.log.Read(index, index+1, 0)
	if errors.Is(err, raftlog.ErrAbsent) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return entries[0].Checksum(), nil
}

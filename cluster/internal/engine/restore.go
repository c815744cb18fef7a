package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

// openBackup reads the backup through, or makes one of an archive, before any founder counts on it.
func (e *Engine) openBackup(ctx context.Context) (err error) {
	// A crash may have left some behind.
	if err := e.FS.RemoveAll(e.dir.ScratchPath()); err != nil || e.Restore.Path == "" || e.Rules.Witness {
		return err
	}
	if e.dir.Identity().Membership != nil {
		e.Logger.Info("the node already belongs to a site, so nothing is restored", "backup", e.Restore.Path)
		return nil
	}
	if !e.MayFound(e.dir.Identity()) || !e.WantsVote {
		return errors.New("a backup fills a site only as it is founded: give it to a founder with the role data, and not with --join")
	}
	scratch := archive.Scratch{FS: e.FS, Dir: e.dir.ScratchPath(), CacheBytes: e.CacheBytes}
	if e.restoring, err = e.Restore.Open(scratch, e.logProgress(ctx, "replaying the archive")); err != nil {
		return e.cannotRestore(err)
	}
	if moment := e.restoring.Moment; !moment.IsZero() {
		e.Logger.Info("replayed the archive", "backup", e.Restore.Path, "moment", moment.Format(time.RFC3339Nano))
	}
	backup, err := e.restoring.Reader(e.logProgress(ctx, "checking the backup"))
	if err != nil {
		return e.cannotRestore(err)
	}
	summary, err := state.Verify(backup)
	if err != nil {
		return e.cannotRestore(err)
	}
	e.FoundFrom = actors.Backup{Checksum: summary.Checksum, Format: summary.Format}
	if summary.Format > e.Rules.MaxLevel {
		return e.cannotRestore(fmt.Errorf("the backup has format %d, which a site cannot take with --max-level %d: empty this directory, and start without the flag", summary.Format, e.Rules.MaxLevel))
	}
	return nil
}

func (e *Engine) cannotRestore(cause error) error {
	return fmt.Errorf("restore from %s: %w", e.Restore.Path, cause)
}

func (e *Engine) closeBackup() error {
	backup := e.restoring
	if e.restoring = nil; backup == nil {
		return nil
	}
	return backup.Close()
}

func (e *Engine) restore(s *storage, founding *messages.StateMeta) error {
	backup, err := e.restoring.Reader(e.logProgress(context.Background(), "restoring the backup"))
	if err != nil {
		return e.cannotRestore(err)
	}
	staged, err := s.Stage(backup)
	if err != nil {
		return e.cannotRestore(err)
	}
	defer staged.Discard()
	if !bytes.Equal(staged.Summary().Checksum, e.FoundFrom.Checksum) {
		return e.cannotRestore(errors.New("the file has changed since the node started"))
	}
	meta := proto.CloneOf(staged.Summary().Meta)
	meta.Applied, meta.Membership = founding.Applied, founding.Membership
	if err := s.Install(staged, meta); err != nil {
		return err
	}
	return s.Refound(meta)
}

// logProgress logs at once, and then every two seconds. It ends the work when the node stops.
func (e *Engine) logProgress(ctx context.Context, doing string) archive.Progress {
	var logged time.Time
	return func(done, total int64) error {
		if time.Since(logged) > 2*time.Second {
			e.Logger.Info(doing, "backup", e.Restore.Path, "percent", 100*done/max(total, 1))
			logged = time.Now()
		}
		select {
		case <-e.stop:
			return errStopped
		default:
			return context.Cause(ctx)
		}
	}
}

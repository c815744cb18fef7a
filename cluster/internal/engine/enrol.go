package engine

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

func (e *Engine) mayFound() bool {
	_, listed := e.Rules.Founders[e.Rules.Name]
	return listed && len(e.Rules.Join) == 0 && e.dir.Identity().Membership == nil
}

// checkBackup reads the backup through before any founder counts on it.
func (e *Engine) checkBackup() error {
	if e.RestoreFrom == "" || e.Rules.Witness {
		return nil
	}
	if e.dir.Identity().Membership != nil {
		e.Logger.Info("the node already belongs to a site, so nothing is restored", "backup", e.RestoreFrom)
		return nil
	}
	if !e.mayFound() || !e.WantsVote {
		return errors.New("a backup fills a site only as it is founded: give it to a founder with the role data, and not with --join")
	}
	file, err := os.Open(e.RestoreFrom)
	if err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	defer file.Close()
	summary, err := state.Verify(e.logReads(file, "checking the backup"))
	if err != nil {
		return fmt.Errorf("restore from %s: %w", e.RestoreFrom, err)
	}
	e.backup = summary.Checksum
	return nil
}

// enrol makes an empty directory that of a member. The label is written last, so
// a crash before then leaves the node empty.
func (e *Engine) enrol(roster *messages.Membership) error {
	if e.Site != "" && e.Site != roster.Site {
		return fmt.Errorf("the site is %q, not %q", roster.Site, e.Site)
	}
	if err := errors.Join(e.FS.RemoveAll(e.dir.LogPath()), e.FS.RemoveAll(e.dir.StatePath())); err != nil {
		return err
	}
	s, err := e.makeStorage(nil)
	if err != nil {
		return err
	}
	switch meta := election.Founding(roster); {
	case meta == nil:
		e.Logger.Info("joined the site", "site", roster.Site)
		if e.backup != nil {
			e.Logger.Warn("the site already exists, so nothing is restored", "backup", e.RestoreFrom)
		}
	case len(roster.Backup) == 0 || e.Rules.Witness:
		e.Logger.Info("founded the site", "site", roster.Site)
		err = s.Install(nil, meta)
	case bytes.Equal(roster.Backup, e.backup):
		e.Logger.Info("founded the site from a backup", "site", roster.Site, "backup", e.RestoreFrom)
		err = e.restore(s, meta)
	default:
		// With no state it cannot be elected, and a founder that has the backup seeds it.
		e.Logger.Info("founded the site, which another founder restores", "site", roster.Site)
	}
	if err = errors.Join(err, s.close()); err != nil {
		return err
	}
	return e.dir.SetMembership(roster)
}

func (e *Engine) restore(s *storage, founding *messages.StateMeta) error {
	file, err := os.Open(e.RestoreFrom)
	if err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	defer file.Close()
	restored := make(chan struct{})
	defer close(restored)
	go func() {
		select {
		case <-e.stop:
			_ = file.Close() // Ends a long restore.
		case <-restored:
		}
	}()
	staged, err := s.Stage(e.logReads(file, "restoring the backup"))
	if err != nil {
		return fmt.Errorf("restore from %s: %w", e.RestoreFrom, err)
	}
	defer staged.Discard()
	if !bytes.Equal(staged.Summary().Checksum, e.backup) {
		return fmt.Errorf("restore from %s: the file has changed since the node started", e.RestoreFrom)
	}
	meta := proto.CloneOf(staged.Summary().Meta)
	meta.Applied, meta.Membership = founding.Applied, founding.Membership
	return s.Install(staged, meta)
}

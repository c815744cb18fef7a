package engine

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/messages"
)

// checkBackup reads the backup through before any founder counts on it.
func (e *Engine) checkBackup() error {
	if e.RestoreFrom == "" || e.Rules.Witness {
		return nil
	}
	if e.dir.Identity().Membership != nil {
		e.Logger.Info("the node already belongs to a site, so nothing is restored", "backup", e.RestoreFrom)
		return nil
	}
	if !e.MayFound(e.dir.Identity()) || !e.WantsVote {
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
	e.FoundFrom = actors.Backup{Checksum: summary.Checksum, Format: summary.Format}
	if e.FoundFrom.Format > e.Rules.MaxLevel {
		return fmt.Errorf("restore from %s: the backup has format %d, which a site cannot take with --max-level %d: empty this directory, and start without the flag", e.RestoreFrom, e.FoundFrom.Format, e.Rules.MaxLevel)
	}
	return nil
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
	if !bytes.Equal(staged.Summary().Checksum, e.FoundFrom.Checksum) {
		return fmt.Errorf("restore from %s: the file has changed since the node started", e.RestoreFrom)
	}
	meta := proto.CloneOf(staged.Summary().Meta)
	meta.Applied, meta.Membership = founding.Applied, founding.Membership
	return s.Install(staged, meta)
}

package cluster

import (
	"io"
	"time"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
)

// BackupInfo describes a backup.
type BackupInfo struct {
	// Site is the name of the site that it was taken from.
	Site string
	// LastWrite is the time of the latest write in it; zero if there is none.
	LastWrite time.Time
	// Trees and Keys count what it holds.
	Trees, Keys uint64
	// Bytes counts its keys and values.
	Bytes uint64
	// Format is 1 if release 1 can restore it. Format 2 is compressed.
	Format uint32
}

// VerifyBackup reads a backup to its end. One that is cut short, altered or of a
// newer format is an error.
func VerifyBackup(r io.Reader) (BackupInfo, error) {
	summary, err := state.Verify(r)
	if err != nil {
		return BackupInfo{}, err
	}
	return describeBackup(summary), nil
}

func describeBackup(summary state.Summary) BackupInfo {
	return BackupInfo{
		Site: summary.Meta.GetMembership().GetSite(), LastWrite: clockTime(summary.Meta.GetClock()),
		Trees: summary.Trees, Keys: summary.Keys, Bytes: summary.Bytes, Format: summary.Format,
	}
}

// DecryptBackup undoes [age.Encrypt], through which a backup can be written. One that is not
// encrypted is passed on as it is.
func DecryptBackup(r io.Reader, identities ...age.Identity) (io.Reader, error) {
	return archive.Decrypt(r, identities)
}

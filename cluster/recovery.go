package cluster

import (
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/engine"
)

func clockTime(clock uint64) time.Time {
	if clock == 0 {
		return time.Time{}
	}
	return time.Unix(0, int64(clock)).UTC()
}

// Recovery is what [Recover] is about to do.
type Recovery struct {
	// Name is the node that becomes the only member of Site.
	Name, Site string
	// Former names the other members, which the new site will refuse.
	Former []string
	// LastWrite is the time of the latest write that the node holds; zero if it
	// has none. Whatever the site acknowledged after that is lost.
	LastWrite time.Time
	// Writes counts the site's writes through that one. Of several surviving
	// directories, recover the one with the latest write.
	Writes uint64
}

// Recover makes the stopped data node in dir the only member of its site, for
// when a majority of the voters is gone for good. It calls confirm first, and
// changes nothing if that returns an error.
//
// Acknowledged writes that the node had not received are lost. The site gets a
// new identity, so former members can join it only with empty directories.
func Recover(dir string, confirm func(Recovery) error) error {
	err := engine.Recover(vfs.Default, dir, func(held engine.Holdings) error {
		plan := Recovery{Name: held.Name, Site: held.Roster.Site, LastWrite: clockTime(held.Clock), Writes: held.Writes}
		for _, m := range held.Roster.Members {
			if m.Id != held.ID {
				plan.Former = append(plan.Former, m.Name)
			}
		}
		return confirm(plan)
	})
	if err != nil {
		return fmt.Errorf("recover: %w", err)
	}
	return nil
}

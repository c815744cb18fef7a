package cluster_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func heldAtLevel1(m *member) { m.config.Site.MaxLevel = 1 }

// format reads the stamp on a node's directory.
func (m *member) format() int {
	m.site.t.Helper()
	var file struct {
		Identity struct {
			Format int `json:"format_version"`
		}
	}
	text, err := os.ReadFile(filepath.Join(m.config.Dir, "identity.json"))
	must(m.site.t, cmp.Or(err, json.Unmarshal(text, &file)))
	return file.Identity.Format
}

func (m *member) backup() []byte {
	m.site.t.Helper()
	var backup bytes.Buffer
	must(m.site.t, m.node().Backup(m.site.ctx(), &backup))
	return backup.Bytes()
}

func formatOf(backup []byte) uint32 { return binary.LittleEndian.Uint32(backup[len("HELIODMP"):]) }

func TestSiteRisesUnderLoadOnceNoMemberHoldsIt(t *testing.T) {
	s, p, m, w := newTrio(t, heldAtLevel1, smallLog)
	load := s.startLoad(4, 64, s.dial().Tree("t"))
	for _, next := range []*member{p, m, w} {
		load.awaitMore(200)
		for _, each := range s.members {
			if level := each.status().Level; level != 1 || each.format() != 1 {
				t.Fatalf("%s is at level %d with format %d, before %s has let go", each.name, level, each.format(), next.name)
			}
		}
		if next == w {
			s.await("a warning that names the witness", func() bool {
				return slices.ContainsFunc(p.status().Warnings, func(text string) bool { return strings.HasSuffix(text, "start w without --max-level") })
			})
			if format := formatOf(p.backup()); format != 1 {
				t.Fatalf("a backup at level 1 has format %d", format)
			}
		}
		next.kill()
		next.config.Site.MaxLevel = 0
		next.start().awaitReady()
		s.awaitHealth(kv.HealthProtected)
	}
	for _, each := range s.members {
		s.await(each.name+" being at level 2", func() bool { return each.status().Level == 2 })
		if each.format() != 2 || len(each.status().Warnings) > 0 {
			t.Fatalf("%s has format %d", each.name, each.format())
		}
	}
	load.awaitMore(200)
	load.finish()
	if format := formatOf(m.backup()); format != 2 {
		t.Fatalf("a backup at level 2 has format %d", format)
	}

	// A member that comes back empty learns the level from its snapshot.
	s.awaitHealth(kv.HealthProtected)
	m.kill()
	m.wipe()
	if m.start().awaitReady(); m.status().Level != 2 || m.format() != 2 {
		t.Fatalf("the new mirror is at level %d with format %d", m.status().Level, m.format())
	}
	s.agreedContents()
}

func TestRaisedSiteNeverGoesBack(t *testing.T) {
	s := newSite(t, "a")
	a := s.member("a")
	if a.put("k", "v"); a.status().Level != 2 || a.metric("heliograph_level") != 2 {
		t.Fatalf("a new site is at level %d", a.status().Level)
	}
	backup := saveBackup(t, a.backup())

	joiner := s.add("b")
	heldAtLevel1(joiner)
	if err := joiner.start().awaitStop(); err == nil || !strings.Contains(err.Error(), "it is at level 2") {
		t.Fatalf("a node that is held at level 1 joined, or stopped with %v", err)
	}
	a.close()
	if heldAtLevel1(a); !strings.Contains(fmt.Sprint(a.open()), "without --max-level 1") {
		t.Fatal("a member of a site at level 2 did not refuse --max-level 1")
	}

	restored := planSite(t, "a", heldAtLevel1).member("a")
	if restored.config.Site.RestoreFrom = backup; !strings.Contains(fmt.Sprint(restored.open()), "the backup has format 2") {
		t.Fatal("a site that is held at level 1 did not refuse a backup of format 2")
	}
}

func TestForcedRecoveryKeepsTheLevel(t *testing.T) {
	for _, level := range []int{1, 2} {
		s, p, m, w := newTrio(t, func(m *member) { m.config.Site.MaxLevel = level })
		p.put("k", "v")
		s.kill(p, m, w)
		must(t, cluster.Recover(m.config.Dir, func(cluster.Recovery) error { return nil }))
		if m.start().awaitReady(); int(m.status().Level) != level || m.format() != level || len(m.contents()) != 1 {
			t.Fatalf("a site of level %d was recovered at level %d, with format %d", level, m.status().Level, m.format())
		}
	}
}

func TestForcedRecoveryDoesNotFinishARaise(t *testing.T) {
	s, p, m, w := newTrio(t, func(m *member) { m.config.Site.MaxLevel = 1 })
	p.put("k", "v")
	s.kill(p, m, w)
	dir, err := datadir.OpenExisting(vfs.Default, m.config.Dir)
	must(t, err)
	stamped := proto.CloneOf(dir.Identity())
	stamped.FormatVersion = 2
	must(t, errors.Join(dir.Relabel(stamped), dir.Close()))

	must(t, cluster.Recover(m.config.Dir, func(cluster.Recovery) error { return nil }))
	m.start().awaitReady()
	s.await("the stamp being taken back", func() bool { return m.status().Level == 1 && m.format() == 1 })
}

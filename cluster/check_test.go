package cluster_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// verify returns each copy's name and state.
func (m *member) verify() (kv.Check, string) {
	m.site.t.Helper()
	check, err := m.node().Verify(m.site.ctx())
	must(m.site.t, err)
	var states []string
	for _, one := range check.Copies {
		states = append(states, fmt.Sprint(one.Name, " ", one.State))
	}
	return check, strings.Join(states, ", ")
}

func (m *member) awaitWarning(words string) {
	m.site.t.Helper()
	m.site.await("a warning of "+words, func() bool { return strings.Contains(strings.Join(m.status().Warnings, "\n"), words) })
}

// rot flips a bit in the largest such file of a running node, and leaves the rest of it alone.
func (m *member) rot(pattern string) {
	file, err := os.OpenFile(m.filesUnder(pattern)[0], os.O_RDWR, 0)
	must(m.site.t, err)
	defer file.Close()
	const offset = 1000
	b := make([]byte, 1)
	_, err = file.ReadAt(b, offset)
	must(m.site.t, err)
	_, err = file.WriteAt([]byte{b[0] ^ 4}, offset)
	must(m.site.t, err)
}

// flush has a node's rows in files, and none of those files about to be compacted.
func (m *member) flush() {
	m.close()
	m.start().awaitReady()
}

func TestCopiesAreComparedUnderLoadAndInTheBackground(t *testing.T) {
	t.Parallel()
	s, p, m, w := newTrio(t, smallLog, func(m *member) { m.config.Storage.CheckEvery = time.Second })
	s.add("r").start().awaitReady()
	load := s.startLoad(4, 300, p.tree())
	s.await("a check by itself", func() bool { check := m.status().Check; return check != nil && check.Passed() })
	for range 3 {
		load.awaitMore(100)
		if check, states := m.verify(); !check.Passed() || states != "a sound, b sound, r sound" {
			t.Fatalf("%+v", check)
		}
	}
	load.finish()
	m.kill()
	if check, states := p.verify(); check.Passed() || !strings.Contains(states, m.name+" absent") || w.status().Check != nil {
		t.Fatalf("%+v", check)
	}
}

func TestADamagedCopyIsSeededAgainOnlyOnceAnotherHasPassed(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		files     string
		onPrimary bool
	}{{"state/*.sst", false}, {"state/feed-*", true}, {"log/*.log", false}} {
		t.Run(test.files, func(t *testing.T) {
			t.Parallel()
			s, p, m, _ := newTrio(t)
			p.fill(2)
			want := s.agreedContents()
			m.flush()
			damaged, sound := m, p
			if test.onPrimary {
				_, err := p.node().Failover(s.ctx(), m.name)
				must(t, err)
			}
			s.awaitHealth(kv.HealthProtected)
			id := p.sees(damaged).ID
			damaged.rot(test.files)
			if test.onPrimary {
				sound.close()
				if check, states := damaged.verify(); !strings.Contains(states, damaged.name+" damaged") {
					t.Fatalf("%+v", check)
				}
				damaged.awaitWarning("the copy on " + damaged.name + " is damaged")
				if damaged.put("served", "v"); damaged.metric("heliograph_copies_damaged") != 1 || len(damaged.filesUnder("*aside*")) > 0 {
					t.Fatal("the only copy was given up, or its damage is no metric")
				}
				damaged.delete("served")
				sound.start()
			} else if check, states := sound.verify(); !strings.Contains(states, damaged.name+" damaged") || !strings.Contains(states, sound.name+" sound") {
				t.Fatalf("%+v", check)
			}
			damaged.awaitReplaced(id)
			if check, _ := sound.verify(); !check.Passed() || len(sound.status().Warnings) > 0 || !maps.EqualFunc(s.agreedContents(), want, sameEntry) {
				t.Fatalf("%+v, %q", check, sound.status().Warnings)
			}
		})
	}
}

func TestCopiesThatDifferAreNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	tokens := filepath.Join(t.TempDir(), "tokens")
	const confined = "0123456789abcdef0123456789abcdef"
	must(t, os.WriteFile(tokens, []byte("read "+confined+" trees=other\n"), 0o600))
	s, p, m, _ := newTrio(t, smallLog, func(m *member) { m.config.Security.TokenFile = tokens })
	s.succeeds(p.node().Tree("other").Put(s.ctx(), "key", nil))
	s.succeeds(p.node().Tree("payroll").Put(s.ctx(), "key", nil))
	p.put("key", "v")
	s.agreedContents()
	m.close()
	rows, err := store.Open(store.Options{FS: vfs.Default, Dir: filepath.Join(m.config.Dir, "state")}, func(store.Reader, *messages.StateMeta) error { return nil })
	must(t, err)
	must(t, errors.Join(rows.Write(store.BatchOptions{}, func(batch store.Batch) (*messages.StateMeta, error) {
		return rows.Meta(), batch.Delete([]byte("\x10\x07payrollkey"))
	}), rows.Close()))
	m.start().awaitReady()

	id := p.sees(m).ID
	if check, states := p.verify(); !check.Differ || !slices.Equal(check.Trees, []string{"payroll"}) || states != "a sound, b sound" {
		t.Fatalf("%+v", check)
	}
	m.awaitWarning("THE COPIES DIFFER in tree payroll")
	client, err := kv.Dial(s.ctx(), kv.ClientConfig{Endpoints: []string{p.node().APIAddr()}, Token: confined})
	must(t, err)
	defer client.Close()
	status, err := client.Status(s.ctx())
	if text := fmt.Sprint(status.Warnings, *status.Check); err != nil || strings.Contains(text, "payroll") || !strings.Contains(text, "DIFFER") {
		t.Errorf("a token for another tree is told %s, %v", text, err)
	}
	if p.sees(m).ID != id || !strings.Contains(s.log.String(), "DIFFER in tree payroll") {
		t.Fatal("a copy was replaced by guess, or the log is silent")
	}

	// Two copies that agree say nothing of the one that is away.
	s.add("r").start().awaitReady()
	m.kill()
	if check, _ := p.verify(); !check.Differ {
		t.Fatalf("%+v", check)
	}
	m.wipe()
	m.start().awaitReplaced(id)
	if check, _ := p.verify(); !check.Passed() || len(p.status().Warnings) > 0 {
		t.Fatalf("%+v", check)
	}
}

func TestChecksAndTheTimeOfABackupNeedLevel2ToBeKept(t *testing.T) {
	t.Parallel()
	m := newSite(t, "a", smallLog, func(m *member) { m.config.Site.MaxLevel = 1 }).lone()
	if _, err := m.node().Verify(m.site.ctx()); !errors.Is(err, kv.ErrNeedsUpgrade) || m.status().LastBackup != nil {
		t.Fatalf("got %v", err)
	}
	m.config.Site.MaxLevel = 2
	m.flush()
	m.site.await("level 2", func() bool { return m.status().Level == 2 })
	before := time.Now()
	m.saveBackup()
	m.flush()
	if got := m.metric("heliograph_last_backup_timestamp_seconds"); got < float64(before.Unix()) || m.status().LastBackup.Before(before) {
		t.Errorf("the last backup was at %v", got)
	}
	// Neither makes the data need format 2.
	if m.verify(); m.request("POST", "/v1/backup").Code != 200 {
		t.Error("release 1 can no longer take a backup")
	}
}

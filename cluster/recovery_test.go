package cluster_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func saveBackup(t *testing.T, backup []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	must(t, os.WriteFile(path, backup, 0o600))
	return path
}

// writer is the half of a version that names the site's incarnation.
func writer(entry kv.Entry) string {
	text := entry.Version.String()
	return text[len(text)-16:]
}

func TestBackupUnderLoadIsOfOneMomentAndRestores(t *testing.T) {
	s, p, m, _ := newTrio(t)
	p.fill(8)
	load := s.startLoad(4, 16, p.tree())
	load.awaitMore(500)
	before := m.contents()
	var backup bytes.Buffer
	must(t, s.dial(s.balance(m)).Backup(s.ctx(), &backup))
	load.awaitMore(100)
	load.finish()
	final := p.contents()
	info, err := cluster.VerifyBackup(bytes.NewReader(backup.Bytes()))
	must(t, err)

	for _, givenTo := range []string{"a b w", "b"} {
		t.Run("given to "+givenTo, func(t *testing.T) {
			restored := planSite(t, "a b w", func(m *member) { m.config.Site.Name = "restored" })
			for name := range strings.FieldsSeq(givenTo) {
				restored.member(name).config.Site.RestoreFrom = saveBackup(t, backup.Bytes())
			}
			restored.startAll()
			got := restored.agreedContents()
			// One moment: exactly the writes up to some version.
			latest := slices.MaxFunc(slices.Collect(maps.Values(got)), func(a, b kv.Entry) int { return a.Version.Compare(b.Version) })
			want := maps.Clone(final)
			maps.DeleteFunc(want, func(_ string, entry kv.Entry) bool { return entry.Version.Compare(latest.Version) > 0 })
			if !maps.EqualFunc(got, want, sameEntry) || len(got) < len(before) || uint64(len(got)) != info.Keys {
				t.Fatalf("%d keys were restored; %d came before the backup, and it says %d", len(got), len(before), info.Keys)
			}

			restored.member("a").put("fill0", "changed")
			restored.kill(restored.members...)
			restored.startAll()
			if entry := restored.agreedContents()["fill0"]; string(entry.Value) != "changed" || writer(entry) == writer(latest) {
				t.Fatal("a restart restored again, or the incarnation is the old one")
			}
		})
	}
}

func TestSpoiltBackupIsRefused(t *testing.T) {
	a := newSite(t, "a").member("a")
	a.fill(4)
	var backup bytes.Buffer
	must(t, a.node().Backup(t.Context(), &backup))
	altered := bytes.Clone(backup.Bytes())
	altered[len(altered)/2] ^= 1
	for name, spoilt := range map[string][]byte{"truncated": backup.Bytes()[:backup.Len()-1], "altered": altered, "empty": nil} {
		if _, err := cluster.VerifyBackup(bytes.NewReader(spoilt)); err == nil {
			t.Errorf("the %s backup was verified", name)
		}
		fresh := planSite(t, "a").member("a")
		fresh.config.Site.RestoreFrom = saveBackup(t, spoilt)
		if err := fresh.open(); err == nil {
			t.Errorf("the %s backup was restored", name)
		}
		// The directory is still empty enough for the good one.
		fresh.config.Site.RestoreFrom = saveBackup(t, backup.Bytes())
		if len(fresh.start().contents()) != 4 {
			t.Errorf("the good backup was not restored after the %s one", name)
		}
	}
}

func TestForcedRecovery(t *testing.T) {
	s, p, m, w := newTrio(t)
	p.put("k", "on both")
	before := m.contents()["k"]
	if err := cluster.Recover(m.config.Dir, nil); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Fatalf("recovering a running node got %v", err)
	}
	m.kill()
	p.put("lost", "only on the primary")
	s.kill(p, w)
	if err := cluster.Recover(w.config.Dir, nil); err == nil || !strings.Contains(err.Error(), "witness") {
		t.Fatalf("recovering the witness got %v", err)
	}

	declined := errors.New("declined")
	var plan cluster.Recovery
	if err := cluster.Recover(m.config.Dir, func(r cluster.Recovery) error { plan = r; return declined }); !errors.Is(err, declined) {
		t.Fatalf("a declined recovery got %v", err)
	}
	if plan.Writes != 1 || plan.LastWrite.IsZero() || !slices.Equal(plan.Former, []string{p.name, "w"}) {
		t.Fatalf("the plan is %+v", plan)
	}
	m.start().awaitReason(kv.HealthUnavailable, "no majority")
	m.close()

	must(t, cluster.Recover(m.config.Dir, func(cluster.Recovery) error { return nil }))
	m.start().put("new", "v")
	term := m.status().Term
	p.start()
	w.start()
	s.await("the former members to be refused", func() bool { return len(m.status().Warnings) == 2 })
	if got := m.contents(); len(got) != 2 || !sameEntry(got["k"], before) || writer(got["new"]) == writer(before) ||
		m.status().Health != kv.HealthSingle || m.status().Term != term {
		t.Fatalf("the recovered site holds %v, or was disturbed", got)
	}

	s.kill(p, w)
	for _, former := range []*member{p, w} {
		former.wipe()
		former.start()
	}
	s.awaitHealth(kv.HealthProtected)
	s.agreedContents()
}

func TestForcedRecoveryAppliesWhatOnlyTheLogHolds(t *testing.T) {
	a := newSite(t, "a").member("a")
	a.put("k", "v")
	// A copy of a running node's directory is what a SIGKILL would leave.
	killed := filepath.Join(t.TempDir(), "a")
	must(t, os.CopyFS(killed, os.DirFS(a.config.Dir)))
	a.kill()
	must(t, cluster.Recover(killed, func(cluster.Recovery) error { return nil }))
	a.config.Dir = killed
	if got := a.start().contents(); string(got["k"].Value) != "v" {
		t.Fatalf("the recovered site holds %v", got)
	}
}

// filesOf returns the contents of every file under a directory.
func filesOf(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var contents []byte
			contents, err = os.ReadFile(path)
			files[path] = string(contents)
		}
		return err
	}))
	return files
}

func TestARecoveryThatDoesNotGoAheadChangesNoFile(t *testing.T) {
	only := newSite(t, "a").lone()
	only.put("k", "v")
	only.kill()
	dir, declined := only.config.Dir, errors.New("declined")
	before := filesOf(t, dir)
	err := cluster.Recover(dir, func(plan cluster.Recovery) error {
		if plan.Writes != 1 {
			t.Errorf("the plan counts %d writes", plan.Writes)
		}
		return declined
	})
	if !errors.Is(err, declined) {
		t.Fatal(err)
	}
	// Only root can give a file away.
	if os.Chown(filepath.Join(dir, "identity.json"), os.Geteuid()+1, -1) == nil {
		if err := cluster.Recover(dir, func(cluster.Recovery) error { return nil }); err == nil || !strings.Contains(err.Error(), "belongs to user") {
			t.Errorf("recovering another user's directory: %v", err)
		}
	}
	if !maps.Equal(filesOf(t, dir), before) {
		t.Error("a file has changed")
	}
}

func TestWhatIsDroppedFromALogIsShown(t *testing.T) {
	s := newSite(t, "a")
	only := s.lone()
	only.put("kept", "v")
	only.put("lost", "cut here")
	// A copy of a running node is what a kill leaves.
	copied := filepath.Join(t.TempDir(), "a")
	must(t, os.CopyFS(copied, os.DirFS(only.config.Dir)))
	only.kill()
	for path, contents := range filesOf(t, filepath.Join(copied, "log")) {
		if at := strings.Index(contents, "cut here"); at >= 0 {
			must(t, os.Truncate(path, int64(at)))
		}
	}
	only.config.Dir = copied
	only.start().awaitReady()
	if warnings := only.status().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "found its log torn") || len(only.contents()) != 1 {
		t.Errorf("%d keys, and the warnings %q", len(only.contents()), warnings)
	}
}

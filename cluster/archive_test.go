package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// keptArchive is one site's.
type keptArchive struct {
	site   *site
	config cluster.ArchiveConfig
	log    lockedBuffer
	stop   func()
}

func (s *site) keepArchive(recipients ...age.Recipient) *keptArchive {
	a := &keptArchive{site: s, config: cluster.ArchiveConfig{Dir: filepath.Join(s.t.TempDir(), "archive"), Recipients: recipients}}
	a.config.Logger = slog.New(slog.NewTextHandler(&a.log, nil))
	a.start()
	return a
}

// start returns once the present can be restored.
func (a *keptArchive) start() {
	ctx, cancel := context.WithCancel(context.Background())
	client, ended := a.site.dial(), make(chan error, 1)
	go func() { ended <- cluster.Archive(ctx, client, a.config) }()
	a.stop = sync.OnceFunc(func() {
		if cancel(); <-ended != nil {
			a.site.t.Errorf("the archive failed:\n%s", &a.log)
		}
	})
	a.site.t.Cleanup(a.stop)
	a.catchUp()
}

func (a *keptArchive) spans() []cluster.Span {
	info, _ := cluster.InspectArchive(a.config.Dir) // It has none at first.
	return info.Spans
}

func (a *keptArchive) catchUp() {
	a.site.t.Helper()
	now := time.Now()
	a.site.await("the archive catching up", func() bool {
		spans := a.spans()
		return len(spans) > 0 && spans[len(spans)-1].Through.After(now)
	})
}

func (a *keptArchive) files(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(a.config.Dir, pattern))
	must(a.site.t, err)
	return paths
}

// restoredFrom returns a site of one that has not started.
func restoredFrom(t *testing.T, source string, at time.Time, identities ...age.Identity) *member {
	return planSite(t, "a", smallLog, func(m *member) {
		m.config.Site.RestoreFrom, m.config.Site.RestoreAt, m.config.Site.RestoreIdentities = source, at, identities
	}).lone()
}

func newIdentity(t *testing.T) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	must(t, err)
	return identity
}

func wantWords(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestAnArchiveRestoresEachMomentThroughFailoversAndItsOwnRestarts(t *testing.T) {
	t.Parallel()
	s, p, m, _ := newTrio(t, smallLog)
	identity, client := newIdentity(t), s.dial()
	moments := map[time.Time]holdings{}
	step := func(name string) {
		var txn kv.Txn
		txn.Tree("t").Put("latest", []byte("secret of "+name))
		txn.Sets("steps").Add("all", name)
		txn.Counters("count").Add("steps", 1)
		_, err := client.Commit(s.ctx(), &txn)
		must(t, err)
		// Only the base knows that this one has been made.
		_, err = client.Counters("count").Add(s.ctx(), "once", 1, kv.IdempotencyKey("once"))
		must(t, err)
		moments[time.Now()] = s.holdings()
	}
	step("before the base")
	clear(moments)
	a := s.keepArchive(identity.Recipient())
	step("the first primary")
	p.kill()
	step("the second primary")
	p.start().awaitReady()
	a.stop()
	step("with no archive")
	m.close()
	a.start()
	must(t, client.DropTree(s.ctx(), "steps"))
	step("after a drop")
	a.stop()

	if spans := a.spans(); len(spans) != 1 || len(a.files("*.base")) != 1 {
		t.Fatalf("the spans are %v:\n%s", spans, &a.log)
	}
	moments[time.Time{}] = s.holdings()
	for at, want := range moments {
		restored := restoredFrom(t, a.config.Dir, at, identity).start()
		if got := restored.site.holdings(); !maps.Equal(got, want) || len(restored.filesUnder("restoring")) > 0 {
			t.Errorf("at %v: %s", at, got.difference(want))
		}
	}
	for _, path := range a.files("*") {
		if content, err := os.ReadFile(path); err != nil || bytes.Contains(content, []byte("secret of")) {
			t.Errorf("%s is not encrypted: %v", path, err)
		}
	}
	wantWords(t, restoredFrom(t, a.config.Dir, time.Time{}).open(), ".base", "no identity")
	wantWords(t, restoredFrom(t, a.config.Dir, time.Time{}, newIdentity(t)).open(), ".base", "none of the identities")
	wantWords(t, restoredFrom(t, a.config.Dir, time.Now(), identity).open(), "lacks the moment", "can restore from")
	wantWords(t, cluster.Archive(s.ctx(), client, cluster.ArchiveConfig{Dir: a.config.Dir}), "no recipient")
	if p.status().LastBackup == nil {
		t.Error("the archive does not count as a backup")
	}

	// A new key soon restores the present by itself.
	identity = newIdentity(t)
	a.config.Recipients = []age.Recipient{identity.Recipient()}
	a.start()
	s.await("a base for the new key", func() bool { return len(a.files("*.base")) == 2 })
	a.stop()
	awaitHoldings(s.holdings(), restoredFrom(t, a.config.Dir, time.Time{}, identity).start().site)
}

func TestAGapIsNeverSilent(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		cause string
		upset func(m *member, a *keptArchive)
	}{
		"the log is trimmed": {"no longer has", func(m *member, _ *keptArchive) {
			m.fill(16)
			m.site.await("a trim", func() bool { m.put("more", "v"); return m.metric("heliograph_log_bytes") < 2<<20 })
		}},
		"the site is restored": {"restored", func(m *member, _ *keptArchive) { m.backUp()() }},
		"the site is rolled back": {"rolled back", func(m *member, a *keptArchive) {
			m.close()
			old := filepath.Join(m.site.t.TempDir(), "old")
			must(m.site.t, os.CopyFS(old, os.DirFS(m.config.Dir)))
			m.start().put("lost", "v")
			a.start()
			a.stop()
			m.close()
			m.config.Dir = old
			// The new log has the old one's terms, and passes its length.
			for m.start(); m.status().Writes < 10; {
				m.put("found", "v")
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "a", smallLog)
			a := s.keepArchive()
			s.lone().put("early", "v")
			early, held := time.Now(), s.holdings()
			a.stop()
			test.upset(s.lone(), a)
			missed := time.Now()
			a.start()
			a.stop()
			if log := a.log.String(); len(a.spans()) != 2 || !strings.Contains(log, "GAP") || !strings.Contains(log, test.cause) {
				t.Fatalf("the spans are %v:\n%s", a.spans(), log)
			}
			wantWords(t, restoredFrom(t, a.config.Dir, missed).open(), "lacks the moment", ", and from")
			awaitHoldings(held, restoredFrom(t, a.config.Dir, early).start().site)
			awaitHoldings(s.holdings(), restoredFrom(t, a.config.Dir, time.Time{}).start().site)
		})
	}
}

func TestASpoiltArchiveIsRefusedBeforeAnythingIsChanged(t *testing.T) {
	t.Parallel()
	s, other := newSite(t, "a", smallLog), newSite(t, "a", smallLog, func(m *member) { m.config.Site.Name = "other" })
	a, foreign := s.keepArchive(), other.keepArchive()
	wantWords(t, s.lone().node().Archive(s.ctx(), a.config), "another archive is running")
	for i := range 3 {
		s.lone().put(fmt.Sprint(i), "then")
		a.catchUp()
	}
	a.stop()
	foreign.stop()
	wantWords(t, other.lone().node().Archive(s.ctx(), a.config), `site "default"`, `site "other"`)
	s.lone().put("0", "now")
	base, changes, foreignBase := filepath.Base(a.files("*.base")[0]), a.files("*.changes"), foreign.files("*.base")[0]
	middle := filepath.Base(changes[slices.IndexFunc(changes, func(path string) bool {
		// A restore reads no file that has only a time.
		after, last, _ := strings.Cut(strings.TrimSuffix(path[strings.LastIndex(path, "_")+1:], ".changes"), "-")
		return path > filepath.Join(a.config.Dir, base) && after != last
	})])

	edit := func(change func([]byte) []byte) func(string) error {
		return func(path string) error {
			content, err := os.ReadFile(path)
			return errors.Join(err, os.WriteFile(path, change(content), 0o600))
		}
	}
	flip, cut := edit(func(b []byte) []byte { b[len(b)-5] ^= 1; return b }), edit(func(b []byte) []byte { return b[:len(b)-1] })
	copyForeign := func(path string) error { return errors.Join(os.RemoveAll(path), os.Link(foreignBase, path)) }
	for _, test := range []struct {
		file  string
		spoil func(path string) error
		words string
	}{
		{base, flip, "altered"},
		{base, cut, "cut short"},
		{base, copyForeign, "renamed"},
		{middle, flip, "altered"},
		{middle, edit(func([]byte) []byte { return nil }), "cut short"},
		{middle, edit(func(b []byte) []byte { return append(b, b...) }), "out of place"},
		{middle, edit(func(b []byte) []byte { b[8]++; return b }), "newer release"},
		{middle, edit(func(b []byte) []byte { return bytes.Repeat([]byte("text"), len(b)) }), "not a file of"},
		{filepath.Base(foreignBase), copyForeign, "another archive"},
		{"notes.base", copyForeign, "move it away"},
	} {
		dir := t.TempDir()
		must(t, errors.Join(os.CopyFS(dir, os.DirFS(a.config.Dir)), test.spoil(filepath.Join(dir, test.file))))
		_, err := cluster.VerifyArchive(t.Context(), dir)
		wantWords(t, err, test.file, test.words)
		_, err = s.lone().node().RestoreTree(s.ctx(), cluster.TreeRestore{From: dir, Tree: "t", Replace: agree, ScratchDir: t.TempDir()})
		wantWords(t, err, test.file, test.words)
	}
	must(t, os.Remove(filepath.Join(a.config.Dir, middle)))
	wantWords(t, restoredFrom(t, a.config.Dir, time.Time{}).open(), "after a gap")
	awaitHoldings(holdings{"t/0": "now", "t/1": "then", "t/2": "then"}, s)

	// A file that is lost is made good by a new base.
	a.start()
	awaitHoldings(s.holdings(), restoredFrom(t, a.config.Dir, time.Time{}).start().site)
}

func TestAnArchiveIsPrunedToWhatItMustKeep(t *testing.T) {
	t.Parallel()
	s := newSite(t, "a", smallLog)
	a := s.keepArchive()
	first := a.files("*.base")[0]
	a.stop()
	a.config.Keep = time.Second
	a.start()
	s.await("the first base going", func() bool {
		s.lone().put("key", time.Now().String())
		return a.files("*.base")[0] != first
	})
	a.stop()
	spans := a.spans()
	if len(spans) != 1 || spans[0].Through.Sub(spans[0].From) < a.config.Keep {
		t.Fatalf("the spans are %v", spans)
	}
	restoredFrom(t, a.config.Dir, spans[0].From).start()
	awaitHoldings(s.holdings(), restoredFrom(t, a.config.Dir, time.Time{}).start().site)
}

package cluster_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// filesIn returns the contents of all files under a directory.
func filesIn(t *testing.T, dir string) string {
	t.Helper()
	var all strings.Builder
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		contents, err := os.ReadFile(path)
		all.Write(contents)
		return err
	}))
	return all.String()
}

func TestWitnessNeverSeesAKeyAValueOrATreeName(t *testing.T) {
	s, p, m, w := newTrio(t, smallLog, func(m *member) { m.heard = new(lockedBuffer) })
	secrets := []string{"PRIVATE-TREE", "PRIVATE-KEY", "PRIVATE-VALUE"}
	trees := []*kv.Tree{s.dial().Tree(secrets[0]), s.dial(s.balance(w, m, p)).Tree(secrets[0])}
	use := func() {
		for _, tree := range trees {
			for range 10 {
				_, err := tree.Put(s.ctx(), secrets[1], bytes.Repeat([]byte(secrets[2]), 10_000))
				must(t, err)
			}
			_, err := tree.Get(s.ctx(), secrets[1])
			must(t, err)
		}
	}
	use()
	// Through the open gate, with a failover.
	p.kill()
	use()
	p.start()
	p, m = s.pair()
	// Away for longer than the log lasts, and then replaced.
	w.kill()
	use()
	w.start()
	s.awaitHealth(kv.HealthProtected)
	w.kill()
	first := w.config.Dir
	w.wipe()
	w.start()
	s.awaitHealth(kv.HealthProtected)
	// At the address that the mirror had.
	s.kill(m)
	squatter := s.add("w2")
	squatter.config.Network.Advertise = m.config.Network.Advertise
	squatter.start().awaitReady()
	use()

	s.kill(p, w, squatter)
	seen := w.heard.String() + squatter.heard.String() + filesIn(t, first) + filesIn(t, w.config.Dir) + filesIn(t, squatter.config.Dir)
	for _, secret := range secrets {
		// The same search does find them where they belong.
		if !strings.Contains(m.heard.String(), secret) || !strings.Contains(filesIn(t, m.config.Dir), secret) {
			t.Errorf("%s is not in the mirror's traffic and directory", secret)
		}
		if strings.Contains(seen, secret) {
			t.Errorf("%s reached a witness", secret)
		}
	}
	if len(w.heard.String()) == 0 {
		t.Error("nothing was overheard")
	}
}

//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

const momentTree = "moments"

// moment is a time in a round, and what the clients knew then.
type moment struct {
	at time.Time
	// The history's clock showed before and after on either side of it. By settled,
	// every write that the site had taken by then had been applied.
	before, after, settled int64
	// marks and pages count the writes of those two kinds that had been acknowledged.
	marks, pages int
}

func (s *site) archiveDir() string { return filepath.Join(s.dir, s.name+"-archive") }

// startArchive starts it unless it runs. It gives up if it cannot reach the site at first.
func (s *site) startArchive() {
	if s.archiver == nil && s.ctx.Err() == nil {
		endpoints := strings.Join([]string{s.nodes[0].api, s.nodes[1].api, s.nodes[2].api}, ",")
		s.archiver = s.startAside("archive", "archive", s.archiveDir(), "--keep=1m", "--endpoints", endpoints, "--timeout", patience.String())
	}
}

func (s *site) killArchive() {
	if s.archiver != nil {
		end(s.archiver)
		if s.archiver.ProcessState.Exited() {
			s.failf("the archive of %s ended by itself, with %s", s.name, s.archiver.ProcessState)
		}
		s.archiver = nil
	}
}

// startAside starts a process that is no member, with a log of its own.
func (s *site) startAside(name string, args ...string) *exec.Cmd {
	log, err := os.OpenFile(filepath.Join(s.dir, s.name+"-"+name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if !s.must(err) {
		return nil
	}
	defer log.Close()
	process := exec.Command(s.binary, args...)
	if process.Env, process.Stderr = []string{}, log; !s.must(process.Start()) {
		return nil
	}
	return process
}

func end(process *exec.Cmd) {
	_ = process.Process.Kill() // It may have ended already.
	_ = process.Wait()
}

// noteMoment also kills the archive now and then. It writes a mark after each moment, which
// that moment must lack and the next must have.
func (l *load) noteMoment(random *rand.Rand) error {
	if random.IntN(40) == 0 {
		l.killArchive()
		l.tally.add(effects, "archives killed", 1)
		l.startArchive()
	}
	clock := &l.history.clock
	m := moment{marks: l.marks, pages: l.ledger.pages(), before: clock.Add(1)}
	m.at, m.after = time.Now(), clock.Add(1)
	mark := strconv.Itoa(l.marks + 1)
	err := l.insist("a mark", random, func(ctx context.Context) error {
		_, err := l.client.Tree(momentTree).Put(ctx, l.name, []byte(mark), kv.IdempotencyKey(l.name+mark))
		return err
	})
	if err == nil {
		m.settled = clock.Add(1)
		l.moments, l.marks = append(l.moments, m), l.marks+1
	}
	return err
}

// checkArchive restores one of the round's moments, and adds what that holds to the history as reads.
func (l *load) checkArchive(random *rand.Rand) {
	if !l.hasRisen {
		return
	}
	var kept []moment
	now := time.Now()
	l.await("the archive of "+l.name+" catches up", func(context.Context) error {
		info, err := cluster.InspectArchive(l.archiveDir())
		if n := len(info.Spans); n == 0 || info.Spans[n-1].Through.Before(now) {
			return errors.Join(err, fmt.Errorf("it has %v", info.Spans))
		}
		kept = slices.DeleteFunc(slices.Clone(l.moments), func(m moment) bool {
			// The oldest may be pruned while they are being restored.
			return time.Since(m.at) > patience/2 || !l.showedTrueTime(m.at) || !slices.ContainsFunc(info.Spans, func(span cluster.Span) bool { return m.at.After(span.From) && m.at.Before(span.Through) })
		})
		return nil
	})
	port, err := localsite.FreePorts(1)
	if len(kept) == 0 || !l.must(err) {
		return
	}
	m, dir, api := pick(random, kept...), filepath.Join(l.dir, l.name+"-restored"), localsite.Address(port)
	l.journal.Printf("%s is restored as of %s", l.name, m.at.Format(time.RFC3339Nano))
	l.must(os.RemoveAll(dir))
	restored := l.startAside("restored", "serve", "--dir", dir, "--api", api, "--cache-size=8MiB", "--restore-from", l.archiveDir(), "--restore-at", m.at.Format(time.RFC3339Nano))
	if restored == nil {
		return
	}
	defer end(restored)
	l.await("a moment of "+l.name+" is restored and read", func(ctx context.Context) error {
		client, err := kv.Dial(ctx, kv.ClientConfig{Endpoints: []string{api}})
		if err != nil {
			return err
		}
		defer client.Close()
		return errors.Join(l.compareBatches(ctx, client, m), l.compareKeys(ctx, client, m))
	})
	l.tally.add(checks, restoredMoments, 1)
}

func (l *load) compareBatches(ctx context.Context, restored *kv.Client, m moment) error {
	found, err := restored.Read(ctx, []kv.Ref{
		{Tree: momentTree, Key: l.name}, {Tree: stockTree, Key: l.name, Mode: kv.ModeCounter}, {Tree: salesTree, Key: l.name, Mode: kv.ModeCounter},
	})
	if err != nil {
		return err
	}
	if marks, _ := strconv.Atoi(string(found[0].Value)); marks != m.marks || found[1].Count+found[2].Count != 0 { // An absent mark is 0.
		l.failf("%s as of %v has mark %d in place of %d, %d in stock and %d sold", l.name, m.at, marks, m.marks, found[1].Count, found[2].Count)
	}
	var pages []kv.Entry
	for page, err := range restored.Tree(ledgerTree).Scan(ctx, kv.Prefix(l.ledger.prefix)) {
		if err != nil {
			return err
		}
		pages = append(pages, page)
	}
	then := ledger{prefix: l.ledger.prefix}
	then.written.Store(int64(m.pages))
	// A batch may have been on its way, and the next begun while the moment was noted.
	for n := len(pages); n > 0 && then.pages() < m.pages+2 && then.key(then.pages()) <= pages[n-1].Key; {
		then.written.Add(1)
	}
	if err := then.verify(pages); err != nil {
		l.failf("the ledger of %s as of %v: %v", l.name, m.at, err)
	}
	return nil
}

func (l *load) compareKeys(ctx context.Context, restored *kv.Client, m moment) error {
	for key, ops := range l.history.byKey {
		found, err := goKeys{restored.Tree(historyTree)}.get(ctx, key)
		if err != nil && !errors.Is(err, kv.ErrNotFound) {
			return err
		}
		// A value names the tick at which it was chosen.
		if tick, _ := strconv.ParseInt(strings.TrimPrefix(found.value, "v"), 10, 64); tick > m.after {
			l.failf("%s as of %v has %s, which was written later", key, m.at, found.value)
		}
		l.history.byKey[key] = call{began: m.before, ended: m.settled, request: request{key: key}, value: found.value, err: err}.appendTo(ops)
	}
	return nil
}

// checkFiles has the site's own check pass. A node that has just been seeded may miss one.
func (s *site) checkFiles() {
	if !s.hasRisen {
		return
	}
	s.await("the copies of "+s.name+" pass a check", func(ctx context.Context) error {
		check, err := s.client.Verify(ctx)
		if err == nil && !check.Passed() {
			err = fmt.Errorf("it found %+v", check)
		}
		return err
	})
}

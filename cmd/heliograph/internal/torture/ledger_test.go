//go:build linux || darwin

package torture

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The pages are large and will not compress, so that they turn the log and the feed over in seconds.
const ledgerPages, pageBytes = 40, 8 << 10

// ledger is a site's chain of atomic batches. Each adds a page and deletes the
// oldest, so the tree's content is known exactly. A batch that is lost, however
// long ago, or a delete that is undone, leaves a page that nothing removes.
type ledger struct {
	prefix  string
	written atomic.Int64
}

func (l *ledger) pages() int { return int(l.written.Load()) }

func (l *ledger) key(page int) string { return fmt.Sprintf("%s%09d", l.prefix, page) }

func pageValue(key string) []byte {
	value := make([]byte, pageBytes)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(key))).Read(value) // It never fails.
	return value
}

func (s *site) extendLedger(random *rand.Rand) error {
	page := s.ledger.pages()
	key := s.ledger.key(page)
	var batch kv.Batch
	batch.Put(key, pageValue(key), kv.IfAbsent())
	if page > 0 {
		batch.Check(s.ledger.key(page-1), kv.IfPresent())
	}
	if page >= ledgerPages {
		batch.Delete(s.ledger.key(page - ledgerPages))
	}
	err := s.insist("a batch of the ledger", random, func(ctx context.Context) error {
		_, err := s.client.Tree(ledgerTree).Apply(ctx, &batch, kv.IdempotencyKey(key))
		return err
	})
	if errors.Is(err, kv.ErrConditionFailed) {
		s.failf("the batch that adds %s was applied twice, or the one before it was lost: %v", key, err)
	} else if err == nil {
		s.ledger.written.Add(1)
		s.tally.add(checks, ledgerBatches, 1)
	}
	return err
}

// auditLink requires the other site to have what the link says that it has, whatever
// faults there are. A re-seed may leave a ledger empty for a time, but never shorter.
func (s *site) auditLink(random *rand.Rand) error {
	ctx, cancel := s.impatiently(random)
	defer cancel()
	pages := s.ledger.pages()
	if err := s.client.WaitLink(ctx, s.other.name); err != nil {
		return fmt.Errorf("%w: %w", kv.ErrUnavailable, err)
	}
	for last, err := range s.other.client.Tree(ledgerTree).Scan(ctx, kv.Prefix(s.ledger.prefix), kv.Reverse(), kv.Limit(1)) {
		if err != nil {
			return err
		}
		if pages > 0 && last.Key < s.ledger.key(pages-1) {
			s.failf("the link said that %s had %s, but its last page is %s", s.other.name, s.ledger.key(pages-1), last.Key)
		}
		s.tally.add(checks, truthfulWaits, 1)
	}
	return nil
}

// checkShipped requires this site's ledger to be whole at both sites as soon as the link says that it is shipped.
func (s *site) checkShipped() {
	s.await(s.other.name+" has the writes of "+s.name, func(ctx context.Context) error { return s.client.WaitLink(ctx, s.other.name) })
	for _, n := range s.allDataNodes() {
		s.await(n.name+" reads a ledger", func(ctx context.Context) error {
			var pages []kv.Entry
			for page, err := range n.client.Tree(ledgerTree).Scan(ctx, kv.Prefix(s.ledger.prefix)) {
				if err != nil {
					return err
				}
				pages = append(pages, page)
			}
			if err := s.ledger.verify(pages); err != nil {
				s.failf("the ledger on %s: %v", n.name, err)
			}
			return nil
		})
	}
}

func (l *ledger) verify(pages []kv.Entry) error {
	next := max(0, l.pages()-ledgerPages)
	for _, page := range pages {
		if page.Key != l.key(next) {
			return fmt.Errorf("it has %s where %s belongs", page.Key, l.key(next))
		}
		if !bytes.Equal(page.Value, pageValue(page.Key)) {
			return fmt.Errorf("%s has the wrong bytes", page.Key)
		}
		next++
	}
	if next != l.pages() {
		return fmt.Errorf("it ends before %s, but should before %s", l.key(next), l.key(l.pages()))
	}
	return nil
}

func TestLedgerMustBeWhole(t *testing.T) {
	l := ledger{prefix: "east/"}
	l.written.Store(100)
	pages := func(from, to int) (pages []kv.Entry) {
		for page := from; page < to; page++ {
			pages = append(pages, kv.Entry{Key: l.key(page), Value: pageValue(l.key(page))})
		}
		return pages
	}
	first := l.pages() - ledgerPages
	check(t, l.verify(pages(first, l.pages())))

	damaged := pages(first, l.pages())
	damaged[3].Value[pageBytes-1] ^= 1
	for name, bad := range map[string][]kv.Entry{
		"no pages":                       nil,
		"the last batch lost":            pages(first-1, l.pages()-1),
		"the last batch without its put": pages(first, l.pages()-1),
		"a batch too many":               pages(first+1, l.pages()+1),
		"an old delete undone":           slices.Concat(pages(2, 3), pages(first, l.pages())),
		"a page missing":                 slices.Delete(pages(first, l.pages()), 5, 6),
		"a flipped bit":                  damaged,
	} {
		if l.verify(bad) == nil {
			t.Errorf("a ledger with %s passed", name)
		}
	}
}

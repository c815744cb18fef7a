//go:build linux || darwin

package torture

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	liveKeys = 2
	// The search doubles with each write of unknown outcome, and its memory grows as the
	// square of the history. So the clients move to new keys after this many of either.
	unknownsPerKey, ticksPerKey = 5, 5000
)

// keyAPI is a way to reach the history's tree.
type keyAPI interface {
	get(ctx context.Context, key string) (entry, error)
	write(ctx context.Context, r request) error
}

// history is what a site's clients did in one round, to keys that the other site never writes.
type history struct {
	*site
	round           int
	clients         int
	clock, unknowns atomic.Int64

	mu    sync.Mutex
	byKey map[string][]porcupine.Operation
}

func newHistory(s *site, round int) *history {
	return &history{site: s, round: round, byKey: map[string][]porcupine.Operation{}}
}

func (h *history) client(api keyAPI) step {
	h.clients++
	id := h.clients
	// seen is the client's latest read of each key, which its conditions expect.
	seen := map[string]entry{}
	return func(random *rand.Rand) error {
		ctx, cancel := h.impatiently(random)
		defer cancel()
		generation := h.unknowns.Load()/unknownsPerKey + h.clock.Load()/ticksPerKey
		r := request{key: fmt.Sprintf("%s/%d/%d-%d", h.name, h.round, generation, random.IntN(liveKeys))}
		if random.IntN(2) == 0 {
			found, err := h.perform(ctx, id, api, r)
			seen[r.key] = found
			return err
		}
		r.write, r.conditional, r.expected = true, random.IntN(2) == 0, seen[r.key]
		if random.IntN(5) != 0 {
			r.value = fmt.Sprint("v", h.clock.Add(1))
		}
		_, err := h.perform(ctx, id, api, r)
		return err
	}
}

// perform makes a request and records it.
func (h *history) perform(ctx context.Context, client int, api keyAPI, r request) (found entry, err error) {
	began := h.clock.Add(1)
	if r.write {
		err = api.write(ctx, r)
	} else {
		found, err = api.get(ctx, r.key)
	}
	seen := call{client: client, began: began, ended: h.clock.Add(1), request: r, value: found.value, err: err}
	if errors.Is(err, kv.ErrUnknownOutcome) {
		h.unknowns.Add(1)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.byKey[r.key] = seen.appendTo(h.byKey[r.key])
	return found, err
}

// check reads each key a last time, so that a lost write shows, and searches for an order that explains it all.
func (h *history) check() {
	for key := range h.byKey {
		if !h.await("a last read of "+key, func(ctx context.Context) error {
			if _, err := h.perform(ctx, 0, goKeys{h.site.client.Tree(historyTree)}, request{key: key}); !errors.Is(err, kv.ErrNotFound) {
				return err
			}
			return nil
		}) {
			return
		}
		ops := h.byKey[key]
		if result, info := porcupine.CheckOperationsVerbose(keyModel, ops, patience); result != porcupine.Ok {
			picture := filepath.Join(h.dir, strings.ReplaceAll(key, "/", "-")+".html")
			h.must(porcupine.VisualizePath(keyModel, info, picture))
			h.failf("the %d operations on %s were not found linearizable (%s); see %s", len(ops), key, result, picture)
			return
		}
		h.tally.add(checks, linearizableOperations, len(ops))
	}
}

// forget deletes the round's keys, so that a long run does not grow.
func (h *history) forget() {
	h.await(h.name+" deletes the round's keys", func(ctx context.Context) error {
		_, err := h.site.client.Tree(historyTree).DeleteRange(ctx, kv.Prefix(h.name+"/"))
		return err
	})
}

// goKeys is the Go client's way.
type goKeys struct{ tree *kv.Tree }

func (g goKeys) get(ctx context.Context, key string) (entry, error) {
	found, err := g.tree.Get(ctx, key)
	return entry{string(found.Value), found.Version.String()}, err
}

func (g goKeys) write(ctx context.Context, r request) (err error) {
	condition := kv.IfAbsent()
	if r.expected.value != "" {
		version, err := kv.ParseVersion(r.expected.version)
		if err != nil {
			return err
		}
		condition = kv.IfVersion(version)
	}
	switch {
	case r.value == "" && r.conditional:
		_, err = g.tree.Delete(ctx, r.key, condition)
	case r.value == "":
		_, err = g.tree.Delete(ctx, r.key)
	case r.conditional:
		_, err = g.tree.Put(ctx, r.key, []byte(r.value), condition)
	default:
		_, err = g.tree.Put(ctx, r.key, []byte(r.value))
	}
	return err
}

package client_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestAWatchLeavesANodeThatFails(t *testing.T) {
	for name, fail := range map[string]func(*node){
		"killed":  func(n *node) { n.server.Close() },
		"frozen":  func(n *node) { n.frozen.Store(true) },
		"cut off": func(n *node) { n.become(model.Route{SiteID: 1, Term: 1}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachWay(t, func(t *testing.T, reach func(...*node) *kv.Client) {
				t.Parallel()
				w := startNode(t, "w", witness)
				other := map[string]*node{"b": startNode(t, "a", primary(1)), "a": startNode(t, "b", mirror(1))}
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				var survivor *node
				seen := 0
				for change, err := range reach(w, other["a"], other["b"]).Tree("hidden").Watch(ctx) {
					if seen++; err != nil || string(change.Entry.Value) != strconv.Itoa(seen) {
						t.Fatalf("change %d is %+v, %v", seen, change, err)
					}
					if survivor == nil {
						survivor = other[change.Entry.Key]
						survivor.become(primary(2))
						fail(other[survivor.name])
					} else if change.Entry.Key == survivor.name {
						break
					}
				}
				w.mu.Lock()
				defer w.mu.Unlock()
				if w.traffic.Len() > 0 {
					t.Errorf("the witness was sent %q", w.traffic.String())
				}
			})
		})
	}
}

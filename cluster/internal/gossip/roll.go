package gossip

import (
	"maps"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

// roll is a copy of memberlist's living members, fed by its events: its own
// Members races with updates.
type roll struct {
	changed chan<- struct{}

	mu sync.Mutex
	// members has the client address of each, or "".
	members map[member]string
}

func (r *roll) NotifyJoin(node *memberlist.Node)   { r.mark(node, true) }
func (r *roll) NotifyLeave(node *memberlist.Node)  { r.mark(node, false) }
func (r *roll) NotifyUpdate(node *memberlist.Node) { r.mark(node, true) }

func (r *roll) mark(node *memberlist.Node, alive bool) {
	m, err := parseName(node.Name)
	if err != nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if alive {
		r.members[m] = string(node.Meta)
	} else {
		delete(r.members, m)
	}
	wake.Signal(r.changed)
}

func (r *roll) living() map[member]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.members)
}

package link

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// router takes messages to shippers and receivers without a visit to the manager.
// It is the only state that link actors share. Its lock also guards every window
// and intake, so their methods are called from the router's alone.
type router struct {
	cfg *Config

	mu sync.Mutex
	// windows has one for each link, in the order of their sites.
	windows []*window
	// These two are by connection, and have only those that have been welcomed.
	dialled  map[uint64]*window
	accepted map[uint64]*intake
}

func newRouter(cfg *Config) *router {
	return &router{cfg: cfg, dialled: map[uint64]*window{}, accepted: map[uint64]*intake{}}
}

// route reports whether it has done all that a message calls for. If not, the
// message is for the manager. It delivers under the lock, so that nothing routed
// for a connection or a child can overtake the manager's ending of it.
func (r *router) route(message proto.Message, deliver func(rules.Effect)) (done bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m := message.(type) {
	case *messages.Changed:
		done = !m.Links
		for _, w := range r.windows {
			done = w.treesChanged(m.Trees, deliver) && done
		}
		return done
	case *messages.LinkTraffic:
		if w := r.dialled[m.Connection]; w != nil && !m.Message.HasRival {
			w.tell(m.Message.Tree, m, deliver)
		} else if in := r.accepted[m.Connection]; in != nil {
			in.receive(m, deliver)
		} else {
			return false
		}
	case *messages.ShipperReport:
		if w := r.dialled[m.Connection]; w != nil {
			w.reported(m, deliver)
		}
	case *messages.ReceiverReport:
		if in := r.accepted[m.Connection]; in != nil {
			if in.reported(m, deliver); m.Undecided {
				r.tellShipper(in.link.Site, m, deliver)
			}
		}
	case *messages.Call:
		// A renewal ends every connection, so its shipper is gone before the outcome.
		if m.ForChild == "" || m.GetBatch().GetLinkStep().GetRenewal() != nil {
			return false
		}
		if connection, _ := parseChildName(m.ForChild); r.dialled[connection] != nil || r.accepted[connection] != nil {
			deliver(rules.Effect{To: rules.Role, Message: m})
		}
	default:
		return false
	}
	return true
}

func (r *router) tellShipper(site string, report *messages.ReceiverReport, deliver func(rules.Effect)) {
	for _, w := range r.windows {
		if w.link.Site == site {
			w.tell(report.Tree, report, deliver)
		}
	}
}

// The methods from here on are the manager's.

func (r *router) setWindows(windows []*window) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.windows = windows
}

// addTree reports whether a link covers a tree that it had no slot for.
func (r *router) addTree(w *window, tree string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return w.add(tree)
}

// openDialled returns the trees that need a shipper on a connection.
func (r *router) openDialled(connection uint64, w *window) (trees []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dialled[connection] = w
	return w.trees()
}

func (r *router) openAccepted(connection uint64, link *messages.LinkSettings) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accepted[connection] = &intake{cfg: r.cfg, connection: connection, link: link, inlets: map[string]*inlet{}}
}

// close stops all routing to and from the children of a connection.
func (r *router) close(connection uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.dialled[connection]; w != nil {
		w.reset()
	}
	delete(r.dialled, connection)
	delete(r.accepted, connection)
}

// failed takes back what a child that has panicked held. Nothing is routed to it
// until its successor reports.
func (r *router) failed(connection uint64, tree, reason string, deliver func(rules.Effect)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if w := r.dialled[connection]; w != nil {
		w.failed(tree, reason, deliver)
	} else {
		r.accepted[connection].failed(tree, reason, deliver)
	}
}

// standings returns how each of a link's trees stands now, in the order of their names.
func (r *router) standings(w *window) []standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	return w.standings()
}

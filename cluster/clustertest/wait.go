package clustertest

import (
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	// patience is how long to wait for what should take a fraction of a second.
	patience  = 30 * time.Second
	pollEvery = 2 * time.Millisecond
)

// Primary waits until the site has a primary, and returns it. A node that is cut
// off does not count, whatever it still believes.
func (s *Site) Primary() (primary *Node) {
	s.t.Helper()
	s.wait("a primary", func() bool {
		primary, _ = s.primary()
		return primary != nil
	})
	return primary
}

// WaitHealth waits until the site has the given health: its primary's, or
// kv.HealthUnavailable while it has none. A reading of kv.HealthProtected does
// not count while a voter is down or cut off, though the primary may have yet to
// notice.
func (s *Site) WaitHealth(health kv.Health) {
	s.t.Helper()
	s.wait("the health "+string(health), func() bool {
		_, status := s.primary()
		return status.Health == health && (health != kv.HealthProtected || s.votersReady(status))
	})
}

// waitSettled waits until a new site is as healthy as its voters allow.
func (s *Site) waitSettled() {
	s.t.Helper()
	s.wait("all its nodes ready", func() bool {
		_, status := s.primary()
		voters := len(s.voters(status))
		best := status.Health == kv.HealthProtected || status.Health == kv.HealthSingle || status.Health == kv.HealthDegraded && voters == 2
		return best && !slices.ContainsFunc(s.nodes, func(n *Node) bool { return !n.ready() })
	})
}

func (s *Site) wait(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pollEvery) {
		if time.Now().After(deadline) {
			s.t.Fatalf("clustertest: waited %v for site %s to have %s", patience, s.name, what)
		}
	}
}

// primary returns the node that serves in the latest term, if one does.
func (s *Site) primary() (*Node, kv.Status) {
	var primary *Node
	var latest kv.Status
	for _, n := range s.nodes {
		status, reached := n.reachableStatus()
		switch {
		case !reached || status.Term < latest.Term:
		case status.Role == kv.RolePrimary && status.Primary == n.name:
			primary, latest = n, status
		case status.Term > latest.Term:
			primary, latest = nil, status
		}
	}
	if primary == nil {
		return nil, kv.Status{Health: kv.HealthUnavailable}
	}
	return primary, latest
}

func (s *Site) voters(status kv.Status) (voters []*Node) {
	for _, n := range s.nodes {
		if slices.ContainsFunc(status.Members, func(m kv.Member) bool {
			return m.Name == n.name && (m.Role == kv.RolePrimary || m.Role == kv.RoleMirror || m.Role == kv.RoleWitness)
		}) {
			voters = append(voters, n)
		}
	}
	return voters
}

func (s *Site) votersReady(status kv.Status) bool {
	return !slices.ContainsFunc(s.voters(status), func(n *Node) bool { return !n.ready() })
}

func (n *Node) ready() bool {
	status, reached := n.reachableStatus()
	return reached && status.Ready
}

func (n *Node) reachableStatus() (status kv.Status, reached bool) {
	if n.host.IsCutOff() {
		return status, false
	}
	return n.status()
}

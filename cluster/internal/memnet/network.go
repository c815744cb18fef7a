package memnet

import (
	"maps"
	"sync"
)

// Network connects hosts. It and all its parts are safe for concurrent use.
type Network struct {
	mu sync.Mutex
	// changed wakes those who wait to dial or to accept.
	changed   sync.Cond
	listeners map[string]*listener
	// owners has the host that last listened at each address.
	owners map[string]*Host
	conns  map[*conn]struct{}
	// parted has both orders of each pair of zones that are cut apart.
	parted map[[2]string]bool
}

// New returns a network with no hosts.
func New() *Network {
	n := &Network{
		listeners: map[string]*listener{}, owners: map[string]*Host{},
		conns: map[*conn]struct{}{}, parted: map[[2]string]bool{},
	}
	n.changed.L = &n.mu
	return n
}

// change applies what may concern anyone who waits.
func (n *Network) change(apply func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	apply()
	n.changed.Broadcast()
	for c := range n.conns {
		c.changed.Broadcast()
	}
}

// Host is a machine on a network.
type Host struct {
	network *Network
	zone    string
	cutOff  bool
}

// NewHost adds a host to a zone.
func (n *Network) NewHost(zone string) *Host { return &Host{network: n, zone: zone} }

// SetCutOff parts the host from all others, or ends that.
func (h *Host) SetCutOff(cutOff bool) { h.network.change(func() { h.cutOff = cutOff }) }

// IsCutOff reports what was last given to SetCutOff.
func (h *Host) IsCutOff() bool {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	return h.cutOff
}

// IsNeighbour reports whether two hosts are in different zones of one network.
func (h *Host) IsNeighbour(other *Host) bool {
	return other.network == h.network && other.zone != h.zone
}

// PartZones cuts this host's zone from a neighbour's.
func (h *Host) PartZones(other *Host) {
	n := h.network
	n.change(func() {
		n.parted[[2]string{h.zone, other.zone}], n.parted[[2]string{other.zone, h.zone}] = true, true
	})
}

// RejoinZone ends every cut between this host's zone and another.
func (h *Host) RejoinZone() {
	h.network.change(func() {
		maps.DeleteFunc(h.network.parted, func(zones [2]string, _ bool) bool { return zones[0] == h.zone || zones[1] == h.zone })
	})
}

// reaches needs the lock.
func (h *Host) reaches(other *Host) bool {
	return h == other || !h.cutOff && !other.cutOff && !h.network.parted[[2]string{h.zone, other.zone}]
}

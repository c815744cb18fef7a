package transport

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sync"
)

// standing says under which rules a connection is kept.
type standing int

const (
	unproven     standing = iota // inbound, in its handshake
	accepted                     // inbound, proven, from this site
	linked                       // inbound, proven, from another site
	dialled                      // outbound, watched by whoever dialled it
	openedStream                 // outbound, handed to the caller of Open
	standings
)

// registry knows every open connection, and keeps the inbound ones within bounds.
type registry struct {
	limits limits

	mu     sync.Mutex
	closed bool
	conns  [standings]map[*conn]struct{}
	// receivers has the latest connection of each circuit that sends to this node.
	receivers map[uint64]*receiver
}

func newRegistry(limits limits) *registry {
	r := &registry{limits: limits, receivers: map[uint64]*receiver{}}
	for s := range r.conns {
		r.conns[s] = map[*conn]struct{}{}
	}
	return r
}

// add takes over a network connection. If it fails, it has closed it.
func (r *registry) add(raw net.Conn, s standing) (*conn, error) {
	socket := newSocket(raw)
	c := &conn{Conn: socket, socket: socket, registry: r}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		raw.Close()
		return nil, net.ErrClosed
	}
	r.insert(c, s)
	return c, nil
}

// assign changes the standing of a connection, unless it has been closed.
func (r *registry) assign(c *conn, s standing) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forget(c) {
		r.insert(c, s)
	}
}

func (r *registry) insert(c *conn, s standing) {
	var displaced *conn
	switch peers := r.conns[s]; {
	case s == unproven && len(peers) >= r.limits.unproven:
		displaced = quietestOfBusiestHost(peers)
	case (s == accepted || s == linked) && len(peers) >= r.limits.accepted:
		displaced = quietestOfBusiestHost(peers)
	}
	if displaced != nil {
		r.forget(displaced)
		displaced.socket.Close()
	}
	r.conns[s][c] = struct{}{}
}

// quietestOfBusiestHost picks the connection to give up, such that a flood from
// one host displaces only its own.
func quietestOfBusiestHost(conns map[*conn]struct{}) *conn {
	var busiest []*conn
	byHost := map[string][]*conn{}
	for c := range conns {
		host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
		byHost[host] = append(byHost[host], c)
		if len(byHost[host]) > len(busiest) {
			busiest = byHost[host]
		}
	}
	return slices.MaxFunc(busiest, func(a, b *conn) int {
		return cmp.Compare(a.socket.silence(), b.socket.silence())
	})
}

func (r *registry) remove(c *conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget(c)
}

func (r *registry) forget(c *conn) (found bool) {
	for _, conns := range r.conns {
		if _, ok := conns[c]; ok {
			delete(conns, c)
			return true
		}
	}
	return false
}

func (r *registry) list(s standing) []*conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.conns[s]))
}

// succeed makes next the receiver of its circuit, and returns the one before it,
// if any. It fails if the circuit has dialled again since.
func (r *registry) succeed(next *receiver) (previous *receiver, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	previous = r.receivers[next.circuit]
	if previous != nil && previous.attempt >= next.attempt {
		return nil, false
	}
	r.receivers[next.circuit] = next
	return previous, true
}

// resign undoes succeed.
func (r *registry) resign(done *receiver) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.receivers[done.circuit] == done {
		delete(r.receivers, done.circuit)
	}
}

// closeAll closes every connection, and any that is added later.
func (r *registry) closeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, conns := range r.conns {
		for c := range conns {
			c.socket.Close()
		}
		clear(conns)
	}
}

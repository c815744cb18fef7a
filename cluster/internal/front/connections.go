package front

import (
	"container/list"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// Connections caps a server's connections. At the cap, a new one takes the place of
// the one that has gone longest without a request, so idle ones lock nobody out.
type Connections struct {
	limit  int
	logger *slog.Logger

	mu sync.Mutex
	// open has each connection's place in waiting, or nil during a request.
	open map[net.Conn]*list.Element
	// waiting holds waitingConns, the longest waiting first.
	waiting  list.List
	closing  bool
	warnedAt time.Time
}

// waitingConn is a connection that is idle, or has not sent a whole header.
type waitingConn struct {
	net.Conn
	unused bool
}

// NewConnections returns an empty table.
func NewConnections(limit int, logger *slog.Logger) *Connections {
	return &Connections{limit: limit, logger: logger, open: make(map[net.Conn]*list.Element)}
}

// Update notes how a connection now stands. It may close that one, or another.
func (c *Connections) Update(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if place != nil {
		c.waiting.Remove(place)
	}
	switch {
	case state == http.StateNew:
		c.open[conn] = c.waiting.PushBack(waitingConn{conn, true})
		c.admit(conn)
	case !known:
	case state == http.StateIdle:
		c.open[conn] = c.waiting.PushBack(waitingConn{conn, false})
	case state == http.StateActive:
		c.open[conn] = nil
	default:
		delete(c.open, conn)
	}
}

// admit makes room for conn. If all others are busy, it is conn that goes.
func (c *Connections) admit(conn net.Conn) {
	switch {
	case c.closing:
		c.drop(c.open[conn])
	case len(c.open) > c.limit:
		c.drop(c.waiting.Front())
		if time.Since(c.warnedAt) > time.Minute {
			c.warnedAt = time.Now()
			c.logger.Warn("the API is at its limit of connections, and closes the longest idle", "limit", c.limit)
		}
	}
}

// closeUnused closes the connections that have made no request, now and from now on.
func (c *Connections) closeUnused() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	for _, place := range c.open {
		if place != nil && place.Value.(waitingConn).unused {
			c.drop(place)
		}
	}
}

func (c *Connections) drop(place *list.Element) {
	conn := c.waiting.Remove(place).(waitingConn).Conn
	delete(c.open, conn)
	if secured, ok := conn.(*tls.Conn); ok {
		// Its own Close writes an alert, which may block.
		conn = secured.NetConn()
	}
	conn.Close()
}

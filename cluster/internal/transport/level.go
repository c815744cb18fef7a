package transport

import (
	"errors"

	"github.com/heliograph-kv/heliograph/messages"
)

var errLevelTooLow = errors.New("the peer does not support the site's level")

// Require closes the connections of peers that do not support a level, and refuses
// new ones. Only their control circuits may come back, to carry heartbeats, rosters
// and rejections: by those a node is told why it is shut out, and a site that was
// founded by mistake hears from its old peers.
func (t *Transport) Require(level uint32) {
	if level <= t.level.Load() {
		return
	}
	t.level.Store(level)
	for s := range standings {
		for _, c := range t.conns.list(s) {
			if t.outdated(c) {
				c.Close()
			}
		}
	}
}

// admitLevel notes the level in a peer's hello, and reports whether the connection may go on.
func (t *Transport) admitLevel(c *conn, theirs *messages.Hello) bool {
	if !c.link {
		c.peerLevel.Store(messages.Level(theirs.MaxLevel))
	}
	return !t.outdated(c) || Kind(theirs.Kind) == kindControl
}

func (t *Transport) outdated(c *conn) bool {
	level := c.peerLevel.Load()
	return level != 0 && level < t.level.Load()
}

// carries reports whether a message may pass on a connection.
func (t *Transport) carries(c *conn, m *messages.PeerMessage) bool {
	return !t.outdated(c) || m.GetHeartbeat() != nil || m.GetRoster() != nil || m.GetRejection() != ""
}

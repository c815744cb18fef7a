package transport

import (
	"net"

	"github.com/heliograph-kv/heliograph/messages"
)

// Handler is told what arrives and what fails. Its methods are called from many
// goroutines at once, and only Stream may block for long.
type Handler interface {
	// Message delivers a message, which the handler may keep. Its fields share
	// one buffer, so keeping any of them keeps all of it.
	Message(*messages.PeerMessage)
	// Refused follows each dial of the control circuit that is refused or reset.
	Refused(address string)
	// Dropped says that bulk messages for a node were, or may have been, lost.
	// When a queue is full it is called from within Send.
	Dropped(address string, to uint64)
	// Untrusted follows each dial of a circuit whose handshake showed a wrong or
	// missing secret, or another protocol.
	Untrusted(address string, err error)
	// Stream serves a stream on a goroutine of its own, and must see that conn
	// gets closed. Close closes conn too, and waits for Stream to return.
	Stream(kind Kind, from uint64, conn net.Conn)
}

// discard stands in for a nil Handler.
type discard struct{}

func (discard) Message(*messages.PeerMessage)          {}
func (discard) Refused(string)                         {}
func (discard) Dropped(string, uint64)                 {}
func (discard) Untrusted(string, error)                {}
func (discard) Stream(_ Kind, _ uint64, conn net.Conn) { conn.Close() }

// SetHandler replaces the handler; calls to the old one may still be under way.
// With nil, messages are dropped and streams closed.
func (t *Transport) SetHandler(handler Handler) {
	if handler == nil {
		handler = discard{}
	}
	t.current.Store(&handler)
}

func (t *Transport) handler() Handler { return *t.current.Load() }

package transport

import "time"

const (
	maxMessageBytes = 16 << 20
	// writeBytes is how much is gathered for one write to a socket.
	writeBytes = 256 << 10
	// readBytes is the buffer of a connection that receives a circuit.
	readBytes = 64 << 10
	// handshakeBytes is all that is read from a peer before it is proven.
	handshakeBytes = 32 << 10
	// stalledChecks is how many checks in a row must find no progress before a
	// connection is given up: three timeouts. Checks are counted, not timed, so
	// that a process that was frozen does not blame its peers on waking.
	stalledChecks = 6
)

// limits bound what a Transport holds.
type limits struct {
	// controlBytes and bulkBytes bound a circuit's queue; a full one drops what comes.
	controlBytes, bulkBytes int
	// circuits bounds the circuits; messages that would need another are dropped.
	circuits int
	// unproven and accepted bound the inbound connections before and after their
	// handshake. A newcomer displaces another, so junk cannot hold the door shut.
	// Links are counted apart, so that another site cannot displace this one's.
	unproven, accepted int
	// unused is how long a circuit outlives its last message.
	unused time.Duration
	// silence is how long an accepted connection may carry nothing.
	silence time.Duration
	// flush is how long Close waits for the circuits.
	flush time.Duration
}

func defaultLimits() limits {
	return limits{
		controlBytes: 4 << 20,
		bulkBytes:    32 << 20,
		circuits:     512,
		unproven:     128,
		accepted:     512,
		unused:       time.Minute,
		silence:      5 * time.Minute,
		flush:        100 * time.Millisecond,
	}
}

// checkInterval is how often receipts are sent and connections looked over.
func (t *Transport) checkInterval() time.Duration { return max(t.config.Timeout/2, time.Millisecond) }

// dialPatience is what a circuit allows for a dial and its handshake. It is short
// because a dial begun in a partition delays the recovery by as much.
func (t *Transport) dialPatience() time.Duration { return 2 * t.config.Timeout }

// generousPatience is the allowance where no failover waits. An acceptor must
// outwait a circuit, which would take its hanging up for a sign of death.
func (t *Transport) generousPatience() time.Duration { return 20 * t.config.Timeout }

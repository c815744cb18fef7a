package transport

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

// Config describes a Transport.
type Config struct {
	// ID is this node's id.
	ID uint64
	// MaxLevel is the highest level that this node supports.
	MaxLevel uint32
	// Secrets are what peers must prove. Nil means plaintext, open to anyone.
	Secrets *trust.Secrets
	// LinkSecrets are what other sites must prove. Nil means plaintext links if
	// Secrets is nil too, and else no links.
	LinkSecrets *trust.Secrets
	// Heartbeat is the longest pause between dials of a peer that is down.
	// The default is 100 ms.
	Heartbeat time.Duration
	// Timeout is the site's heartbeat timeout. A dial gets two, and a connection
	// that makes no progress three. The default is 500 ms.
	Timeout time.Duration
	// Logger gets the log. The default discards it.
	Logger *slog.Logger
	// Dial makes connections. The default is TCP, resolving names at each dial.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Transport is one node's end of the network. It is safe for concurrent use.
type Transport struct {
	config  Config
	limits  limits
	current atomic.Pointer[Handler]
	conns   *registry
	// level is the site's.
	level atomic.Uint32
	// complainedAt is when a rejected connection was last logged.
	complainedAt atomic.Pointer[time.Time]

	// closing asks the circuits to flush and leave; ctx ends once they have had
	// their chance.
	closing      chan struct{}
	ctx          context.Context
	cancel       context.CancelFunc
	closeOnce    sync.Once
	circuitGroup sync.WaitGroup
	otherGroup   sync.WaitGroup

	// mu guards circuits and the closing of closing, so that no goroutine starts
	// while Close waits.
	mu       sync.RWMutex
	circuits map[circuitKey]*circuit
}

// New returns a Transport with no handler. It opens no port: see Serve.
func New(config Config) *Transport { return newTransport(config, defaultLimits()) }

func newTransport(config Config, limits limits) *Transport {
	if config.Heartbeat <= 0 {
		config.Heartbeat = 100 * time.Millisecond
	}
	if config.Timeout <= 0 {
		config.Timeout = 500 * time.Millisecond
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	if config.Dial == nil {
		config.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	t := &Transport{
		config:   config,
		limits:   limits,
		conns:    newRegistry(limits),
		closing:  make(chan struct{}),
		circuits: map[circuitKey]*circuit{},
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.SetHandler(nil)
	t.otherGroup.Go(t.sweep)
	return t
}

// Serve takes over an accepted connection, and returns at once.
func (t *Transport) Serve(raw net.Conn) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.isClosing() {
		raw.Close()
		return
	}
	if c, err := t.conns.add(raw, unproven); err == nil {
		t.otherGroup.Go(func() { t.accept(c) })
	}
}

// Send queues a message, and never blocks. The message is encoded later, so
// nobody may change it from now on.
func (t *Transport) Send(address string, m *messages.PeerMessage) {
	key := circuitKey{address, circuitKind(m)}
	size := m.SizeVT()
	if size > maxMessageBytes {
		t.config.Logger.Error("dropped a message that is too large", "address", address, "bytes", size, "limit", maxMessageBytes)
	} else if t.enqueue(key, parcel{m, size}) {
		return
	}
	if key.kind == kindBulk && !t.isClosing() {
		t.handler().Dropped(address, m.To)
	}
}

// enqueue holds mu throughout, so that a circuit cannot expire under a message.
func (t *Transport) enqueue(key circuitKey, p parcel) bool {
	t.mu.RLock()
	if ci := t.circuits[key]; ci != nil {
		defer t.mu.RUnlock()
		return ci.queue.push(p)
	}
	t.mu.RUnlock()

	t.mu.Lock()
	defer t.mu.Unlock()
	ci := t.circuits[key]
	if ci == nil {
		if t.isClosing() || len(t.circuits) >= t.limits.circuits {
			return false
		}
		ci = newCircuit(t, key)
		t.circuits[key] = ci
		defer t.circuitGroup.Go(ci.run)
	}
	return ci.queue.push(p)
}

// expire removes a circuit, if it is unused or the transport is closing.
func (t *Transport) expire(ci *circuit) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !ci.unused() && (!t.isClosing() || !ci.queue.empty()) {
		return false
	}
	delete(t.circuits, ci.circuitKey)
	return true
}

// hurryCircuits ends the pause of every circuit that waits to dial again. A hello
// does not say at which address its sender listens, and a spare dial is cheap.
func (t *Transport) hurryCircuits() {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, ci := range t.circuits {
		wake.Signal(ci.hurry)
	}
}

// Open makes a stream to the node at an address, which must have the id to,
// unless that is 0. The context covers only the opening; deadlines on the
// stream are the caller's business.
func (t *Transport) Open(ctx context.Context, address string, to uint64, kind Kind) (net.Conn, error) {
	return t.open(ctx, address, to, kind, Sites{})
}

func (t *Transport) open(ctx context.Context, address string, to uint64, kind Kind, sites Sites) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, t.generousPatience())
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	c, err := t.dial(ctx, address, &messages.Hello{Kind: uint32(kind), To: to}, sites)
	if err != nil && kind == KindLink {
		return nil, fmt.Errorf("open a link to %q: %w", address, inLinkTerms(err))
	}
	if err != nil {
		return nil, fmt.Errorf("open a stream to %q: %w", address, err)
	}
	t.conns.assign(c, openedStream)
	return c, nil
}

// Close gives queued messages a moment to leave, closes every connection, and
// waits for every goroutine. It must not be called from the handler.
func (t *Transport) Close() {
	t.closeOnce.Do(func() {
		t.mu.Lock()
		close(t.closing)
		t.mu.Unlock()

		impatience := time.AfterFunc(t.limits.flush, t.cancel)
		t.circuitGroup.Wait()
		impatience.Stop()
		t.cancel()
		t.otherGroup.Wait()
	})
}

func (t *Transport) isClosing() bool {
	select {
	case <-t.closing:
		return true
	default:
		return false
	}
}

// sweep closes the connections that have outstayed their welcome, and in the
// end all of them.
func (t *Transport) sweep() {
	defer t.conns.closeAll()
	ticker := time.NewTicker(t.checkInterval())
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		for _, c := range append(t.conns.list(accepted), t.conns.list(linked)...) {
			if t.revoked(c) || c.socket.silence() > t.limits.silence {
				c.Close()
			}
		}
		for _, c := range t.conns.list(openedStream) {
			if t.revoked(c) {
				c.Close()
			}
		}
	}
}

// revoked reports whether the secret that a peer proved has left the file.
func (t *Transport) revoked(c *conn) bool {
	secrets := t.secretsFor(c)
	return secrets != nil && !secrets.Accepts(c.peerKey)
}

package transport

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	// quick is the timeout of a test that waits for one to pass.
	quick = 100 * time.Millisecond
	// never is a timing that does not come to pass within a test.
	never = time.Hour
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func secretsOf(texts ...string) *trust.Secrets {
	var secrets [][]byte
	for _, text := range texts {
		secrets = append(secrets, []byte(text))
	}
	return must(trust.SecretsFromBytes(secrets, nil))
}

func withAndWithoutTLS(t *testing.T, test func(*testing.T, *trust.Secrets)) {
	t.Run("plaintext", func(t *testing.T) { test(t, nil) })
	t.Run("tls", func(t *testing.T) { test(t, secretsOf(trust.NewSecret())) })
}

func control(to, index uint64) *messages.PeerMessage {
	return &messages.PeerMessage{To: to, Body: &messages.PeerMessage_Raft{Raft: &messages.Raft{Type: 8, Index: index}}}
}

func bulk(to, index uint64, data []byte) *messages.PeerMessage {
	raft := &messages.Raft{Type: raftAppend, Index: index, Entries: []*messages.Entry{{Data: data}}}
	return &messages.PeerMessage{To: to, Body: &messages.PeerMessage_Raft{Raft: raft}}
}

// journal is a list that goroutines share.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.items = append(j.items, item)
}

func (j *journal[T]) all() []T {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.items)
}

func (j *journal[T]) len() int { return len(j.all()) }

// node is a Transport on a loopback port, with a handler that takes notes.
type node struct {
	*Transport
	listener net.Listener
	address  string
	serving  atomic.Pointer[Transport]

	control, bulk journal[*messages.Raft]
	refused       journal[string]
	dropped       journal[uint64]
	untrusted     journal[error]
	streamsFrom   journal[uint64]
	// hang stops the delivery of bulk messages while it is locked.
	hang sync.Mutex
}

func start(t testing.TB, config Config, adjust ...func(*limits)) *node {
	if config.Timeout == 0 {
		config.Timeout = never
	}
	limits := defaultLimits()
	for _, change := range adjust {
		change(&limits)
	}
	n := &node{Transport: newTransport(config, limits), listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	n.address = n.listener.Addr().String()
	n.SetHandler(n)
	n.serving.Store(n.Transport)
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := n.listener.Accept()
			if err != nil {
				return
			}
			n.serving.Load().Serve(conn)
		}
	})
	t.Cleanup(func() {
		n.Close()
		n.listener.Close()
		accepting.Wait()
	})
	return n
}

func (n *node) Message(m *messages.PeerMessage) {
	if circuitKind(m) == kindControl {
		n.control.add(m.GetRaft())
		return
	}
	n.hang.Lock()
	defer n.hang.Unlock()
	n.bulk.add(m.GetRaft())
}

func (n *node) Refused(address string)        { n.refused.add(address) }
func (n *node) Dropped(_ string, to uint64)   { n.dropped.add(to) }
func (n *node) Untrusted(_ string, err error) { n.untrusted.add(err) }

// Stream echoes.
func (n *node) Stream(_ Kind, from uint64, conn net.Conn) {
	defer conn.Close()
	n.streamsFrom.add(from)
	_, _ = io.Copy(conn, conn)
}

// reach sends on both circuits until both deliver.
func (n *node) reach(t *testing.T, address string, peer *node) {
	t.Helper()
	controls, bulks := peer.control.len(), peer.bulk.len()
	eventually.Holds(t, "both circuits deliver", func() bool {
		n.Send(address, control(peer.config.ID, 0))
		n.Send(address, bulk(peer.config.ID, 0, nil))
		return peer.control.len() > controls && peer.bulk.len() > bulks
	})
}

func wantSequence(t *testing.T, got *journal[*messages.Raft], count int) {
	t.Helper()
	eventually.Holds(t, "all messages arrive", func() bool { return got.len() >= count })
	for i, raft := range got.all() {
		if raft.Index != uint64(i) {
			t.Fatalf("message %d came in place of %d", raft.Index, i)
		}
	}
}

// faults dials connections whose writes pass through a function.
type faults struct {
	dials atomic.Int64
	// write is told which dial, from 1, made the connection.
	write func(dial int64, conn net.Conn, p []byte) error
}

type faultyConn struct {
	net.Conn
	faults *faults
	dial   int64
}

func (f *faults) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return faultyConn{conn, f, f.dials.Add(1)}, nil
}

func (c faultyConn) Write(p []byte) (int, error) { return len(p), c.faults.write(c.dial, c.Conn, p) }

func pass(_ int64, conn net.Conn, p []byte) error {
	_, err := conn.Write(p)
	return err
}

// wantClosed reads until the other end hangs up.
func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	defer conn.Close()
	_ = conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	_, err := io.Copy(io.Discard, conn)
	if err != nil && !isRefused(err) && !isAny(err, net.ErrClosed) {
		t.Fatalf("the connection was not closed: %v", err)
	}
}

package suites

import (
	"bytes"
	"encoding/binary"
	"net"
	"strconv"
	"sync"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

// network stands between a site's nodes, and can cut one off from the others. Its clients still reach it.
type network struct {
	t *testing.T

	mu sync.Mutex
	// victim is nil while nobody is cut off. A hello that it sends has its id.
	victim   *site.Node
	victimID []byte
	mended   chan struct{}
}

func startNetwork(t *testing.T, s *site.Site) *network {
	w := &network{t: t}
	for _, n := range s.Nodes {
		listener, err := net.Listen("tcp", n.Peer)
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go w.relay(conn, n)
			}
		}()
	}
	return w
}

func (w *network) cutOff(victim *site.Node) (mend func()) {
	status, err := victim.Status()
	check(w.t, err)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, member := range status.Members {
		if member.Name == victim.Name {
			id, err := strconv.ParseUint(member.ID, 16, 64)
			check(w.t, err)
			w.victim, w.victimID, w.mended = victim, binary.LittleEndian.AppendUint64(nil, id), make(chan struct{})
		}
	}
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		close(w.mended)
		w.victim = nil
	}
}

func (w *network) relay(dialler net.Conn, to *site.Node) {
	defer dialler.Close()
	hello := make([]byte, 512)
	n, err := dialler.Read(hello)
	if hello = hello[:n]; err != nil {
		return
	}
	// Bytes are held back, as lost packets are, and arrive once the cut is mended.
	awaitOpen := func() {
		w.mu.Lock()
		cut, mended := w.victim != nil && (w.victim == to || bytes.Contains(hello, w.victimID)), w.mended
		if w.mu.Unlock(); cut {
			<-mended
		}
	}
	pump := func(from, into net.Conn) {
		defer into.Close()
		for chunk := make([]byte, 32<<10); ; {
			n, err := from.Read(chunk)
			awaitOpen()
			if _, writeErr := into.Write(chunk[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}
	awaitOpen()
	if acceptor, err := net.Dial("tcp", to.Listen); err == nil {
		_, _ = acceptor.Write(hello) // If this fails, so does the next write.
		go pump(acceptor, dialler)
		pump(dialler, acceptor)
	}
}

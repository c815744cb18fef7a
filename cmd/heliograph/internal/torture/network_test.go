//go:build linux || darwin

package torture

import (
	"bufio"
	"encoding/binary"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	tlsFirstByte = 0x16
	// helloHeaderBytes is the peer protocol's magic, and the length of the hello after it.
	helloHeaderBytes = 8
	chunkBytes       = 16 << 10
)

// path is the connections that one node dials to another. A nil from stands for
// any node of the other site. Nodes send only on connections that they dial, so to
// cut a path and not its reverse is a one-way partition.
type path struct{ from, to *node }

// harm is what a path suffers.
type harm struct {
	// cut holds back bytes and hang-ups alike, as lost packets do. They arrive
	// late, once the path is mended.
	cut bool
	// delay comes before each chunk, so it limits the bandwidth too.
	delay time.Duration
	// breakEvery closes a connection at each so many chunks, midway through the last.
	breakEvery int
}

// network is the state of the proxies that stand before every peer port.
type network struct {
	mu    sync.Mutex
	harms map[path]harm
	// changed is closed, and replaced, with each change.
	changed chan struct{}
}

func (w *network) change(edit func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.harms == nil {
		w.harms = map[path]harm{}
	} else {
		close(w.changed)
	}
	w.changed = make(chan struct{})
	edit()
}

func (w *network) impose(h harm, from, to *node) {
	w.change(func() { w.harms[path{from, to}] = h })
}

func (w *network) mend(which func(path) bool) {
	w.change(func() { maps.DeleteFunc(w.harms, func(p path, _ harm) bool { return which(p) }) })
}

// awaitOpen waits until a path is not cut, and returns what else it suffers.
func (w *network) awaitOpen(p path, giveUp <-chan struct{}) harm {
	for {
		w.mu.Lock()
		h, changed := w.harms[p], w.changed
		w.mu.Unlock()
		if !h.cut {
			return h
		}
		select {
		case <-changed:
		case <-giveUp:
			return h
		}
	}
}

func (n *node) serveProxy(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go n.relay(conn)
	}
}

func (n *node) relay(dialler net.Conn) {
	defer dialler.Close()
	fromDialler := bufio.NewReaderSize(dialler, chunkBytes)
	p, known := n.identify(fromDialler)
	if !known || n.network.awaitOpen(p, n.ctx.Done()).cut {
		return
	}
	acceptor, err := net.Dial("tcp", n.listen)
	if err != nil {
		return // The dialler takes a hang-up as it would a refusal.
	}
	go n.pump(p, bufio.NewReaderSize(acceptor, chunkBytes), dialler)
	n.pump(p, fromDialler, acceptor)
}

// identify tells who is dialling from the first bytes. Only the link has a secret,
// so TLS comes from the other site, and a plain hello has its sender's id.
func (n *node) identify(from *bufio.Reader) (p path, known bool) {
	header, err := from.Peek(helloHeaderBytes)
	if err != nil || header[0] == tlsFirstByte {
		return path{to: n}, err == nil
	}
	opening, err := from.Peek(helloHeaderBytes + int(binary.BigEndian.Uint16(header[helloHeaderBytes-2:])))
	var hello messages.Hello
	if err != nil || hello.UnmarshalVT(opening[helloHeaderBytes:]) != nil {
		return p, false
	}
	for _, dialler := range n.site.nodes {
		if dialler.hasID(hello.Id) {
			return path{dialler, n}, true
		}
	}
	return p, false // Its directory has been wiped since.
}

// pump carries one direction of a connection.
func (r *run) pump(p path, from *bufio.Reader, to net.Conn) {
	defer to.Close()
	chunk := make([]byte, chunkBytes)
	for chunks := 1; ; chunks++ {
		size, readErr := from.Read(chunk)
		h := r.network.awaitOpen(p, r.ctx.Done())
		if h.cut {
			return
		}
		time.Sleep(h.delay)
		breaks := h.breakEvery > 0 && chunks%h.breakEvery == 0
		if breaks {
			size /= 2
		}
		if _, err := to.Write(chunk[:size]); err != nil || readErr != nil || breaks {
			return
		}
	}
}

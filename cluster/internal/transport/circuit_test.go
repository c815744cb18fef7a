package transport

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		a, b := start(t, Config{ID: 1, Secrets: secrets}), start(t, Config{ID: 2, Secrets: secrets})
		const count = 2000
		data := func(i uint64) []byte {
			if i == count/2 {
				return bytes.Repeat([]byte{1}, maxMessageBytes-100)
			}
			return bytes.Repeat([]byte{byte(i)}, int(i))
		}
		for i := range uint64(count) {
			a.Send(b.address, control(2, i))
			a.Send(b.address, bulk(2, i, data(i)))
		}
		wantSequence(t, &b.control, count)
		wantSequence(t, &b.bulk, count)
		for _, raft := range b.bulk.all() {
			if !bytes.Equal(raft.Entries[0].Data, data(raft.Index)) {
				t.Fatalf("message %d changed on the way", raft.Index)
			}
		}
	})
}

func TestAllThatCanHoldUserDataIsBulk(t *testing.T) {
	for _, m := range []*messages.PeerMessage{
		bulk(1, 0, nil),
		{Body: &messages.PeerMessage_Call{Call: &messages.Call{}}},
		{Body: &messages.PeerMessage_Reply{Reply: &messages.Reply{}}},
	} {
		if circuitKind(m) != kindBulk {
			t.Errorf("%v takes the control circuit", m)
		}
	}
}

func TestWaitingMessagesShareOneWrite(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		var writes atomic.Int64
		queued := make(chan struct{})
		link := &faults{write: func(dial int64, conn net.Conn, p []byte) error {
			<-queued
			writes.Add(1)
			return pass(dial, conn, p)
		}}
		a, b := start(t, Config{ID: 1, Secrets: secrets, Dial: link.dial}), start(t, Config{ID: 2, Secrets: secrets})
		for i := range uint64(200) {
			a.Send(b.address, bulk(2, i, make([]byte, 1000)))
		}
		close(queued)
		wantSequence(t, &b.bulk, 200)
		if got := writes.Load(); got > 4 {
			t.Errorf("%d writes, want up to three for the handshake and one for the messages", got)
		}
	})
}

func TestAnOversizeMessageIsDroppedAlone(t *testing.T) {
	a, b := start(t, Config{ID: 1}), start(t, Config{ID: 2})
	a.Send(b.address, bulk(2, 9, make([]byte, maxMessageBytes)))
	a.Send(b.address, bulk(2, 0, nil))
	wantSequence(t, &b.bulk, 1)
	if got := a.dropped.all(); !slices.Equal(got, []uint64{2}) {
		t.Errorf("dropped %v, want one message for node 2", got)
	}
}

func TestAHungPeerFillsOnlyItsOwnBulkQueue(t *testing.T) {
	a, hung, well := start(t, Config{ID: 1}), start(t, Config{ID: 2}), start(t, Config{ID: 3})
	const sent = 1000
	data := make([]byte, 1<<20)
	func() {
		hung.hang.Lock()
		defer hung.hang.Unlock()
		for i := range uint64(sent) {
			a.Send(hung.address, bulk(2, i, data))
		}
		a.Send(hung.address, control(2, 0))
		wantSequence(t, &hung.control, 1)
		a.reach(t, well.address, well)
	}()
	// Beyond the queue's 32, some lie in the kernel's buffers.
	kept := sent - a.dropped.len()
	if kept < 31 || kept > 100 {
		t.Fatalf("%d messages of 1 MiB were kept for a peer that reads nothing", kept)
	}
	eventually.Holds(t, "all that was not reported dropped arrives", func() bool { return hung.bulk.len() == kept })
	a.reach(t, hung.address, hung)
}

// Nothing is sent after the death and no timer can fire, so only the closing of
// the connection can have prompted the dials.
func TestADeadPeerIsRefusedWithNoTimer(t *testing.T) {
	for name, kill := range map[string]func(*node){
		"port closed":          func(n *node) { n.listener.Close(); n.Close() },
		"port still accepting": func(n *node) { n.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
				a, b := start(t, Config{ID: 1, Secrets: secrets, Heartbeat: never}), start(t, Config{ID: 2, Secrets: secrets})
				a.reach(t, b.address, b)
				if a.refused.len() > 0 {
					t.Fatal("a living peer was reported refused")
				}
				kill(b)
				eventually.Holds(t, "three dials are refused", func() bool { return a.refused.len() >= 3 })
				eventually.Holds(t, "the bulk connection is reported", func() bool { return slices.Contains(a.dropped.all(), 2) })
				if got := a.refused.all()[0]; got != b.address || a.untrusted.len() > 0 {
					t.Errorf("refused %q, untrusted %v; want %q and none", got, a.untrusted.all(), b.address)
				}
			})
		})
	}
}

func TestAHelloEndsThePauseBetweenDials(t *testing.T) {
	// An untrusted answer makes a circuit pause for the timeout, which here is never.
	a, b, stranger := start(t, Config{ID: 1}), start(t, Config{ID: 2}), start(t, Config{ID: 3, Secrets: secretsOf(trust.NewSecret())})
	b.serving.Store(stranger.Transport)
	a.Send(b.address, control(2, 9))
	a.Send(b.address, bulk(2, 9, nil))
	eventually.Holds(t, "both circuits pause", func() bool { return a.untrusted.len() == 2 })

	b.serving.Store(b.Transport)
	a.Send(b.address, control(2, 0))
	a.Send(b.address, bulk(2, 0, nil))
	b.Send(a.address, control(1, 0))
	wantSequence(t, &b.control, 1)
	wantSequence(t, &b.bulk, 1)
}

func TestAnotherNodeAtTheAddressGetsNoBulk(t *testing.T) {
	var written journal[[]byte]
	link := &faults{write: func(dial int64, conn net.Conn, p []byte) error {
		written.add(bytes.Clone(p))
		return pass(dial, conn, p)
	}}
	a, mirror, witness := start(t, Config{ID: 1, Dial: link.dial}), start(t, Config{ID: 2}), start(t, Config{ID: 3})
	a.reach(t, mirror.address, mirror)
	mirror.serving.Store(witness.Transport)
	mirror.Close()
	a.reach(t, mirror.address, witness)

	private, dropped := []byte("a user's value"), a.dropped.len()
	a.Send(mirror.address, bulk(2, 1, private))
	a.Send(mirror.address, bulk(0, 1, private))
	a.Send(mirror.address, bulk(3, 2, nil))
	a.Send(mirror.address, control(2, 2))
	isLast := func(raft *messages.Raft) bool { return raft.Index == 2 }
	eventually.Holds(t, "what may pass has arrived, and the rest is reported", func() bool {
		return slices.ContainsFunc(witness.bulk.all(), isLast) && slices.ContainsFunc(witness.control.all(), isLast) &&
			slices.Contains(a.dropped.all()[dropped:], 2) && slices.Contains(a.dropped.all(), 0)
	})
	if bytes.Contains(bytes.Join(written.all(), nil), private) {
		t.Error("a message for another node was written to the socket")
	}
}

func TestABlackHoledConnectionIsReplaced(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		// Connections from dials up to this one lose all that is written, for good.
		var lostThrough atomic.Int64
		link := &faults{write: func(dial int64, conn net.Conn, p []byte) error {
			if dial <= lostThrough.Load() {
				return nil
			}
			return pass(dial, conn, p)
		}}
		a := start(t, Config{ID: 1, Secrets: secrets, Timeout: quick, Dial: link.dial})
		b := start(t, Config{ID: 2, Secrets: secrets, Timeout: quick})
		a.reach(t, b.address, b)

		// The first new dials hang in their handshakes too.
		lostThrough.Store(link.dials.Load() + 2)
		eventually.Holds(t, "both circuits deliver again", func() bool {
			a.Send(b.address, control(2, 1))
			a.Send(b.address, bulk(2, 1, nil))
			isNew := func(raft *messages.Raft) bool { return raft.Index == 1 }
			return slices.ContainsFunc(b.control.all(), isNew) && slices.ContainsFunc(b.bulk.all(), isNew)
		})
		if a.dropped.len() == 0 || a.refused.len() > 0 {
			t.Errorf("dropped %v, refused %v; want a loss and no refusal", a.dropped.all(), a.refused.all())
		}
	})
}

func TestBytesLostOrChangedBreakTheConnection(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"frame lost":  func([]byte) []byte { return nil },
		"head lost":   func(p []byte) []byte { return p[5:] },
		"tail lost":   func(p []byte) []byte { return p[:len(p)-5] },
		"bit flipped": func(p []byte) []byte { p[len(p)-1] ^= 1; return p },
	} {
		t.Run(name, func(t *testing.T) {
			var armed atomic.Bool
			link := &faults{write: func(dial int64, conn net.Conn, p []byte) error {
				if armed.Swap(false) {
					p = damage(bytes.Clone(p))
				}
				return pass(dial, conn, p)
			}}
			a, b := start(t, Config{ID: 1, Dial: link.dial}), start(t, Config{ID: 2})
			a.Send(b.address, bulk(2, 0, nil))
			wantSequence(t, &b.bulk, 1)
			armed.Store(true)
			a.Send(b.address, bulk(2, 7, nil))
			eventually.Holds(t, "the damage is done", func() bool { return !armed.Load() })
			eventually.Holds(t, "a new connection delivers", func() bool {
				a.Send(b.address, bulk(2, 1, nil))
				return b.bulk.len() > 1
			})
			if got := b.bulk.all()[1].Index; got != 1 || a.dropped.len() == 0 {
				t.Errorf("got message %d and %d reports; want message 1 and a report", got, a.dropped.len())
			}
		})
	}
}

// One TLS record takes this link longer than a stalled connection is given, and
// the peer's own timings are too slow to send any receipt.
func TestASlowLinkIsNeverCut(t *testing.T) {
	link := &faults{write: func(dial int64, conn net.Conn, p []byte) error {
		if len(p) < 8<<10 {
			return pass(dial, conn, p)
		}
		for piece := range slices.Chunk(p, 100) {
			time.Sleep(quick / 10)
			if err := pass(dial, conn, piece); err != nil {
				return err
			}
		}
		return nil
	}}
	secrets := secretsOf(trust.NewSecret())
	a := start(t, Config{ID: 1, Secrets: secrets, Timeout: 3 * quick, Dial: link.dial})
	b := start(t, Config{ID: 2, Secrets: secrets, Timeout: never})
	a.Send(b.address, bulk(2, 0, make([]byte, 16<<10)))
	wantSequence(t, &b.bulk, 1)
	if link.dials.Load() != 1 || a.dropped.len() > 0 {
		t.Errorf("%d dials and %d reports, want 1 and 0", link.dials.Load(), a.dropped.len())
	}
}

func TestASlowResolverIsWaitedFor(t *testing.T) {
	a := start(t, Config{ID: 1, Timeout: quick, Dial: func(ctx context.Context, address string) (net.Conn, error) {
		select {
		case <-time.After(4 * quick):
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		case <-ctx.Done():
			return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsTimeout: true}}
		}
	}})
	b := start(t, Config{ID: 2, Timeout: quick})
	a.reach(t, b.address, b)
}

func TestUnusedCircuitsGoQuietlyAndComeBack(t *testing.T) {
	a := start(t, Config{ID: 1, Timeout: 3 * quick}, func(l *limits) { l.unused = quick })
	b := start(t, Config{ID: 2, Timeout: 3 * quick})
	for i := range 2 {
		a.Send(b.address, control(2, uint64(i)))
		a.Send(b.address, bulk(2, uint64(i), nil))
		wantSequence(t, &b.control, i+1)
		wantSequence(t, &b.bulk, i+1)
		eventually.Holds(t, "circuits and connections are gone", func() bool {
			a.mu.RLock()
			defer a.mu.RUnlock()
			return len(a.circuits) == 0 && len(b.conns.list(accepted)) == 0
		})
	}
	if a.dropped.len()+a.refused.len() > 0 {
		t.Errorf("dropped %v, refused %v; want neither", a.dropped.all(), a.refused.all())
	}
}

func TestMessagesAreDroppedWhenTheirDialFails(t *testing.T) {
	a := start(t, Config{ID: 1, Dial: func(context.Context, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED }})
	a.Send("down", bulk(2, 0, nil))
	eventually.Holds(t, "the loss is reported", func() bool { return slices.Equal(a.dropped.all(), []uint64{2}) })
	if a.refused.len() > 0 {
		t.Error("the bulk circuit reported a refusal")
	}
}

func TestCloseFlushesWhatIsQueued(t *testing.T) {
	withAndWithoutTLS(t, func(t *testing.T, secrets *trust.Secrets) {
		a := start(t, Config{ID: 1, Secrets: secrets}, func(l *limits) { l.flush = never })
		b := start(t, Config{ID: 2, Secrets: secrets})
		for i := range uint64(100) {
			a.Send(b.address, control(2, i))
		}
		a.Close()
		wantSequence(t, &b.control, 100)
	})
}

func TestCloseDoesNotWaitForAHungPeer(t *testing.T) {
	a, b := start(t, Config{ID: 1}), start(t, Config{ID: 2})
	mute := must(net.Listen("tcp", "127.0.0.1:0"))
	defer mute.Close()
	a.reach(t, b.address, b)
	b.hang.Lock()
	defer b.hang.Unlock()
	for range 3 {
		a.Send(b.address, bulk(2, 0, make([]byte, 8<<20)))
	}
	a.Send(mute.Addr().String(), control(3, 0))
	a.Close()

	a.Send(b.address, control(2, 0))
	for s := range standings {
		if open := a.conns.list(s); len(open) > 0 {
			t.Errorf("%d connections of standing %d outlived Close", len(open), s)
		}
	}
}

// bouncer calls a function for each message.
type bouncer struct {
	discard
	bounce func()
}

func (b bouncer) Message(*messages.PeerMessage) { b.bounce() }

func BenchmarkRoundTrip(b *testing.B) {
	for name, secrets := range map[string]*trust.Secrets{"plaintext": nil, "tls": secretsOf(trust.NewSecret())} {
		b.Run(name, func(b *testing.B) {
			near, far := start(b, Config{ID: 1, Secrets: secrets}), start(b, Config{ID: 2, Secrets: secrets})
			request, answer, answered := bulk(2, 0, make([]byte, 4096)), control(1, 0), make(chan struct{}, 1)
			far.SetHandler(bouncer{bounce: func() { far.Send(near.address, answer) }})
			near.SetHandler(bouncer{bounce: func() { wake.Signal(answered) }})
			b.ReportAllocs()
			for b.Loop() {
				near.Send(far.address, request)
				<-answered
			}
		})
	}
}

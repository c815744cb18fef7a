package transport

import (
	"encoding/binary"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

var (
	errStalled = errors.New("the peer has stopped reading")
	errRevoked = errors.New("the peer's secret has left the secret file")
)

// sender is the dialling end of one of a circuit's connections.
type sender struct {
	circuit *circuit
	conn    *conn
	frames  encoder
	// receipt is the latest count of bytes that the peer has read.
	receipt atomic.Uint64
	// retiring tells the writer to say goodbye and leave the queue to the next.
	retiring atomic.Bool
}

// carry sends the circuit's messages over a connection for as long as that lasts.
func (ci *circuit) carry(c *conn) {
	s := &sender{circuit: ci, conn: c}
	ended := make(chan error, 2)
	saidGoodbye := false
	var group sync.WaitGroup
	group.Go(func() { ended <- s.readReceipts() })
	group.Go(func() {
		if err := s.write(); err != nil {
			ended <- err
		} else {
			saidGoodbye = true
		}
	})
	err := s.watch(ended)
	c.Close()
	s.retire()
	group.Wait()

	if !saidGoodbye || s.receipt.Load() != c.socket.written.Load() {
		ci.transport.config.Logger.Debug("connection lost", "address", ci.address, "error", err)
		ci.reportDropped(c.peerID)
	}
}

// watch returns the reason to close the connection, once there is one.
func (s *sender) watch(ended <-chan error) error {
	t := s.circuit.transport
	ticker := time.NewTicker(t.checkInterval())
	defer ticker.Stop()
	closing := t.closing
	var lastReceipt uint64
	var stalled, revoked int
	for {
		select {
		case err := <-ended:
			return err
		case <-closing:
			closing = nil
			s.retire()
			continue
		case <-ticker.C:
		}

		receipt := s.receipt.Load()
		if receipt == lastReceipt && receipt < s.conn.socket.written.Load() {
			stalled++
		} else {
			lastReceipt, stalled = receipt, 0
		}
		if t.revoked(s.conn) {
			revoked++
		}
		switch {
		case stalled > stalledChecks:
			return errStalled
		case revoked > stalledChecks:
			return errRevoked
		case revoked > 0, s.keyIsOld(), s.circuit.unused():
			s.retire()
		}
	}
}

// keyIsOld reports whether another secret has come first since the handshake.
// Moving to it now loses nothing; being cut off later by the peer would.
func (s *sender) keyIsOld() bool {
	secrets := s.circuit.transport.config.Secrets
	return secrets != nil && secrets.Own() != s.conn.ownKey
}

func (s *sender) retire() {
	s.retiring.Store(true)
	wake.Signal(s.circuit.queue.ready)
}

func (s *sender) readReceipts() error {
	var receipt [8]byte
	for {
		if _, err := io.ReadFull(s.conn, receipt[:]); err != nil {
			return err
		}
		count := binary.BigEndian.Uint64(receipt[:])
		if count > s.conn.socket.written.Load() {
			return errDamaged
		}
		// The receipt for a goodbye can overtake a periodic one.
		s.receipt.Store(max(count, s.receipt.Load()))
	}
}

// write empties the queue again and again. It returns nil after a goodbye.
func (s *sender) write() error {
	ci := s.circuit
	var parcels []parcel
	for {
		retiring := s.retiring.Load()
		if !retiring || ci.transport.isClosing() {
			parcels = ci.take(parcels)
			if err := s.writeParcels(parcels); err != nil {
				return err
			}
		}
		if retiring {
			s.frames.addGoodbye()
			return s.flush()
		}
		<-ci.queue.ready
	}
}

// writeParcels releases parcels as they go, so that the queue of a slow link
// makes room steadily.
func (s *sender) writeParcels(parcels []parcel) error {
	ci := s.circuit
	var strangers []uint64
	defer func() {
		ci.queue.release(parcels)
		ci.reportDropped(strangers...)
	}()
	for len(parcels) > 0 {
		count := 0
		for ; count < len(parcels) && len(s.frames.buffer) < writeBytes; count++ {
			p := parcels[count]
			if ci.kind == kindBulk && p.message.To != s.conn.peerID {
				strangers = addID(strangers, p.message.To)
			} else if !ci.transport.carries(s.conn, p.message) {
				continue
			} else if err := s.frames.add(p.message, p.size); err != nil {
				return err
			}
		}
		ci.queue.release(parcels[:count])
		parcels = parcels[count:]
		if err := s.flush(); err != nil {
			return err
		}
	}
	return nil
}

func (s *sender) flush() error {
	defer s.frames.reset()
	return s.conn.writeAll(s.frames.buffer)
}

package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

// packetBacklog bounds the packets that wait for memberlist; more are dropped.
const packetBacklog = 256

var errUnnamed = errors.New("a member can be reached only by its name")

// dummyAddress is every member's address as far as memberlist knows. Nothing is
// ever sent to it.
func dummyAddress() *net.UDPAddr { return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

// carrier is memberlist's view of the transport.
type carrier struct {
	ctx     context.Context
	config  Config
	packets chan *memberlist.Packet
	streams chan net.Conn

	mu     sync.Mutex
	sentAt time.Time
}

var _ memberlist.NodeAwareTransport = (*carrier)(nil)

func (c *carrier) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	address := dummyAddress()
	return address.IP, address.Port, nil
}

func (c *carrier) PacketCh() <-chan *memberlist.Packet { return c.packets }
func (c *carrier) StreamCh() <-chan net.Conn           { return c.streams }
func (c *carrier) Shutdown() error                     { return nil }

func (c *carrier) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errUnnamed }
func (c *carrier) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errUnnamed }

// WriteToAddress fails once gossip is closed, which ends any new probe at once.
func (c *carrier) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	peer, err := parseName(to.Name)
	if err != nil {
		return time.Time{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ctx.Err(); err != nil {
		return time.Time{}, err
	}
	c.sentAt = time.Now()
	c.config.Transport.Send(peer.address, &messages.PeerMessage{
		SiteId: c.config.SiteID,
		From:   c.config.ID,
		To:     peer.id,
		Body:   &messages.PeerMessage_Gossip{Gossip: bytes.Clone(packet)},
	})
	return c.sentAt, nil
}

func (c *carrier) lastSent() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sentAt
}

func (c *carrier) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	peer, err := parseName(to.Name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	conn, err := c.config.Transport.Open(ctx, peer.address, peer.id, transport.KindGossip)
	if err != nil {
		return nil, err
	}
	return c.lend(conn), nil
}

// loan is a connection that memberlist has for a limited time: it closes none
// at shutdown, and forgets one on which it fails to write its label.
type loan struct {
	net.Conn
	over <-chan struct{}
	end  context.CancelFunc
}

func (c *carrier) lend(conn net.Conn) *loan {
	ctx, cancel := context.WithTimeout(c.ctx, exchangeIntervals*c.config.Interval)
	context.AfterFunc(ctx, func() { conn.Close() })
	return &loan{Conn: conn, over: ctx.Done(), end: cancel}
}

func (l *loan) Close() error {
	defer l.end()
	return l.Conn.Close()
}

package transport

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// receiver is the accepting end of one of a circuit's connections.
type receiver struct {
	conn             *conn
	circuit, attempt uint64
	// done is closed once it will deliver nothing more.
	done chan struct{}
}

// receive answers a circuit's hello, and delivers its messages until it ends.
func (t *Transport) receive(c *conn, hello *messages.Hello) {
	var receipts sync.WaitGroup
	defer receipts.Wait()
	defer c.Close()

	r := &receiver{conn: c, circuit: hello.Circuit, attempt: hello.Attempt, done: make(chan struct{})}
	previous, ok := t.conns.succeed(r)
	if !ok {
		return
	}
	defer t.conns.resign(r)
	defer close(r.done)
	// What an abandoned connection still holds must not follow newer messages.
	if previous != nil {
		previous.conn.Close()
		<-previous.done
	}
	if t.answer(c, Kind(hello.Kind)) != nil {
		return
	}
	interval := cmp.Or(time.Duration(hello.ReceiptIntervalMs)*time.Millisecond, t.checkInterval())
	receipts.Go(func() { r.sendReceipts(interval) })

	c.socket.source = bufio.NewReaderSize(meter{c.socket}, readBytes)
	frames := decoder{reader: c.Conn}
	for {
		m := new(messages.PeerMessage)
		err := frames.next(m)
		switch {
		case err == nil:
			if t.carries(c, m) {
				t.handler().Message(m)
			}
			continue
		case errors.Is(err, errGoodbye):
			r.sendReceipt()
		case errors.Is(err, errDamaged):
			t.complain("closed a peer's connection", c, err)
		}
		return
	}
}

func (r *receiver) sendReceipts(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	var reported uint64
	for {
		select {
		case <-r.done:
			return
		case <-ticker.C:
		}
		if read := r.conn.socket.read.Load(); read != reported {
			reported = read
			r.sendReceipt()
		}
	}
}

func (r *receiver) sendReceipt() {
	// A connection that cannot be written to will fail its next read too.
	_, _ = r.conn.Write(binary.BigEndian.AppendUint64(nil, r.conn.socket.read.Load()))
}

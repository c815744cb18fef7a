package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	keepAliveEvery = time.Second
	// maxPipeBytes is well above a link's window, so only a peer that has stopped
	// reading meets it.
	maxPipeBytes = 64 << 20
	// farewell is how long a pipe that is hung up may take to send what is queued.
	farewell = time.Second
)

var errHungUp = errors.New("this site hung up")

// Pipe carries a link's messages both ways on a stream of KindLink, in order. It
// loses none without ending.
type Pipe struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	wake chan struct{}

	mu          sync.Mutex
	queue       []*messages.LinkMessage
	queuedBytes int
	// parting is set once the pipe has been hung up.
	parting *time.Timer
}

// NewPipe returns a pipe that queues until it is given a stream. It ends with ctx.
func NewPipe(ctx context.Context) *Pipe {
	p := &Pipe{wake: make(chan struct{}, 1)}
	p.ctx, p.end = context.WithCancelCause(ctx)
	return p
}

// Send queues a message, which nobody may change from now on. It never blocks.
func (p *Pipe) Send(m *messages.LinkMessage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queuedBytes += m.SizeVT(); p.queuedBytes > maxPipeBytes {
		p.end(errors.New("the other site has stopped reading"))
		return
	}
	p.queue = append(p.queue, m)
	wake.Signal(p.wake)
}

// HangUp ends the pipe once what is queued has been sent.
func (p *Pipe) HangUp() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parting == nil {
		p.parting = time.AfterFunc(farewell, func() { p.end(errHungUp) })
		wake.Signal(p.wake)
	}
}

// DialPipe is [Transport.ServePipe] on a new stream. untrusted is set if the
// trouble is one of secrets or protocols, which waiting will not mend.
func (t *Transport) DialPipe(p *Pipe, address string, sites Sites, deliver func(*messages.LinkMessage)) (untrusted bool, err error) {
	// The other addresses wait their turn behind one that is silent.
	ctx, cancel := context.WithTimeout(p.ctx, t.pipeSilence())
	defer cancel()
	stream, err := t.open(ctx, address, 0, KindLink, sites)
	if err != nil {
		p.end(err)
		return isUntrusted(err) || isAboutLinkSecrets(err), explainDial(address, err)
	}
	return false, fmt.Errorf("the connection to %s ended: %w", address, t.ServePipe(p, stream, deliver))
}

// pipeSilence is how long another site may say nothing.
func (t *Transport) pipeSilence() time.Duration { return 3 * max(keepAliveEvery, t.config.Timeout) }

// ServePipe runs a pipe on one of this transport's streams, which it closes, and returns why it ended.
func (t *Transport) ServePipe(p *Pipe, stream net.Conn, deliver func(*messages.LinkMessage)) error {
	var halves sync.WaitGroup
	halves.Go(func() { p.end(p.write(stream)) })
	halves.Go(func() { p.end(read(stream, t.pipeSilence(), t.vouched(p, stream.(*conn), deliver))) })
	<-p.ctx.Done()
	stream.Close()
	halves.Wait()
	if isRefused(context.Cause(p.ctx)) {
		return errors.New("the other site hung up")
	}
	return context.Cause(p.ctx)
}

func (p *Pipe) take() (queue []*messages.LinkMessage, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue, p.queue, p.queuedBytes = p.queue, nil, 0
	return queue, p.parting != nil
}

func (p *Pipe) write(stream net.Conn) error {
	var frames encoder
	idle := time.NewTimer(keepAliveEvery)
	defer idle.Stop()
	for {
		select {
		case <-p.wake:
		case <-idle.C:
			p.Send(new(messages.LinkMessage))
		case <-p.ctx.Done():
			return nil
		}
		queue, last := p.take()
		for i, m := range queue {
			if err := frames.add(m, m.SizeVT()); err != nil {
				return err
			}
			if queue[i] = nil; len(frames.buffer) < writeBytes && i < len(queue)-1 {
				continue
			}
			if _, err := stream.Write(frames.buffer); err != nil {
				return err
			}
			frames.reset()
			idle.Reset(keepAliveEvery)
		}
		if last {
			return errHungUp
		}
	}
}

func read(stream net.Conn, silence time.Duration, deliver func(*messages.LinkMessage)) error {
	frames := decoder{reader: bufio.NewReader(untilSilent{stream, silence})}
	for {
		m := new(messages.LinkMessage)
		switch err := frames.next(m); {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return fmt.Errorf("the other site has been silent for %v", silence)
		case err != nil:
			return err
		case m.SizeVT() > 0:
			deliver(m)
		}
	}
}

// untilSilent gives each read its own deadline, so a slow link may take its time.
type untilSilent struct {
	stream  net.Conn
	silence time.Duration
}

func (r untilSilent) Read(p []byte) (int, error) {
	if err := r.stream.SetReadDeadline(time.Now().Add(r.silence)); err != nil {
		return 0, err
	}
	return r.stream.Read(p)
}

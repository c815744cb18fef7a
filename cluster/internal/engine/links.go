package engine

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/actors/link"
	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/messages"
)

// pipes is a life's connections to other sites, by the numbers that the links actor knows.
type pipes struct {
	mu       sync.Mutex
	open     map[uint64]*transport.Pipe
	accepted uint64
	stopped  bool
	running  sync.WaitGroup
}

// add registers a pipe, under a new number if it is given 0. Unless the pipe is
// nil, life.pipeEnded must follow.
func (p *pipes) add(ctx context.Context, connection uint64) (uint64, *transport.Pipe) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return 0, nil
	}
	if connection == 0 {
		connection, p.accepted = link.FirstInbound+p.accepted, p.accepted+1
	}
	p.open[connection] = transport.NewPipe(ctx)
	p.running.Add(1)
	return connection, p.open[connection]
}

// with uses a pipe, if it is still open.
func (p *pipes) with(connection uint64, use func(*transport.Pipe)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if pipe := p.open[connection]; pipe != nil {
		use(pipe)
	}
}

// stop waits for the pipes, whose life has ended.
func (p *pipes) stop() {
	p.mu.Lock()
	p.stopped = true
	p.mu.Unlock()
	p.running.Wait()
}

func (l *life) deliverFrom(connection uint64) func(*messages.LinkMessage) {
	return func(m *messages.LinkMessage) {
		l.actors.Tell(rules.Links, &messages.LinkTraffic{Connection: connection, Message: m})
	}
}

func (l *life) pipeEnded(connection uint64, untrusted bool, cause error) {
	defer l.pipes.running.Done()
	l.pipes.mu.Lock()
	delete(l.pipes.open, connection)
	l.pipes.mu.Unlock()
	l.actors.Tell(rules.Links, &messages.LinkClosed{Connection: connection, Reason: cause.Error(), Untrusted: untrusted})
}

func (l *life) dialLink(order *messages.DialLink) {
	if connection, pipe := l.pipes.add(l.ctx, order.Connection); pipe != nil {
		go func() {
			untrusted, err := l.transport.DialPipe(pipe, order.Address, transport.Sites{From: order.FromSite, To: order.ToSite}, l.deliverFrom(connection))
			l.pipeEnded(connection, untrusted, err)
		}()
	}
}

func (l *life) acceptLink(conn net.Conn) {
	if connection, pipe := l.pipes.add(l.ctx, 0); pipe != nil {
		l.pipeEnded(connection, false, l.transport.ServePipe(pipe, conn, l.deliverFrom(connection)))
	}
}

// reportWait is enough for a busy primary to read ten thousand trees.
const reportWait = 2 * time.Second

// LinkReport returns the primary's report on the site's links. If none answers
// in time, it says so for each link that this node knows of.
// A witness knows of none.
func (e *Engine) LinkReport(ctx context.Context) *messages.LinkReport {
	state, err := e.life.Load().readableState()
	if err != nil {
		return nil
	}
	report := &messages.LinkReport{Drained: state.Meta().Drained}
	if report.Links, _ = state.Links(); len(report.Links) == 0 { // A state that cannot be read stops the node.
		return report
	}
	ctx, cancel := context.WithTimeout(ctx, max(e.Rules.Timeout, reportWait))
	defer cancel()
	reply := e.Call(ctx, messages.LinkQueryCall())
	if reply.Links != nil {
		return reply.Links
	}
	for _, settings := range report.Links {
		report.Trees = append(report.Trees, &messages.Shipping{Site: settings.Site, Unreported: true, Reason: "this site's primary runs its links, and gave no report: " + reply.Reason})
	}
	if e.Route().KnowsPrimary {
		report.Warnings = []string{"the primary gave no report on the links, so their lag is not known: ask again, and if that lasts, see whether it is overloaded"}
	}
	return report
}

// OwnLinkReport is LinkReport on a primary, and nil on any other node.
func (e *Engine) OwnLinkReport() *messages.LinkReport {
	if !e.Route().Primary {
		return nil
	}
	return e.LinkReport(context.Background())
}

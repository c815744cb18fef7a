package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/transport"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
	"github.com/heliograph-kv/heliograph/messages"
)

// deadDiskAfter is how long a stopping node waits for its disk.
const deadDiskAfter = 10 * time.Second

// Settings is a node's configuration, checked and with its defaults filled in.
type Settings struct {
	// The codec of Links uses Dictionaries. The engine supplies FoundFrom and Observer.
	actors.Settings
	Dictionaries *Dictionaries
	// Restore has no path if the node is to restore nothing.
	Restore archive.Source
	// CheckEvery is 0 if copies are checked only on request.
	CheckEvery time.Duration
	// ClientAddress is where clients are told to find this node, if anywhere.
	ClientAddress string

	FS                                 vfs.FS
	CacheBytes, ReserveBytes, PinBytes int64

	// Listener is nil on a node with no peer port.
	Listener             net.Listener
	Dial                 func(ctx context.Context, address string) (net.Conn, error)
	Secrets, LinkSecrets *trust.Secrets
	Files                *trust.Files

	Metrics *metrics.Metrics
}

// Engine is a running node, less its API.
type Engine struct {
	Settings
	dir *datadir.Dir

	// transport is replaced when the node takes a new id.
	transport atomic.Pointer[transport.Transport]
	life      atomic.Pointer[life]
	accepting sync.WaitGroup
	reigns    reigns
	// restoring is open from the start until the node has joined a site.
	restoring *archive.Backup
	// backedUp is the moment of the latest backup that this process has sent.
	backedUp atomic.Uint64

	served   chan struct{}
	onServed sync.Once
	stop     chan struct{}
	onStop   sync.Once
	done     chan struct{}
	err      error
}

// Start runs a node on a directory. It takes over the directory and the listener,
// even if it fails. ctx covers starting only.
func Start(ctx context.Context, dir *datadir.Dir, settings Settings) (*Engine, error) {
	e := &Engine{Settings: settings, dir: dir, served: make(chan struct{}), stop: make(chan struct{}), done: make(chan struct{})}
	e.Observer = e.Metrics
	e.reigns.begin(nil)
	e.connect()
	err := e.openBackup(ctx)
	if err == nil {
		err = e.beginLife(nil)
	}
	if err != nil {
		neverRan := make(chan struct{})
		close(neverRan)
		return nil, errors.Join(err, e.release(neverRan))
	}
	if e.Listener != nil {
		e.accepting.Go(e.accept)
	}
	alone := e.needsNobody()
	go e.run()
	if !alone {
		return e, nil
	}
	// A site of one waits for no peer, so it may as well be ready on return.
	select {
	case <-e.served:
		return e, nil
	case <-e.done:
		return nil, e.err
	case <-ctx.Done():
		e.Stop()
		<-e.done
		return nil, context.Cause(ctx)
	}
}

func (e *Engine) needsNobody() bool {
	identity := e.dir.Identity()
	if roster := identity.Membership; roster != nil {
		return len(roster.Members) == 1 && election.Listed(roster, identity.Id) != nil
	}
	return e.MayFound(identity) && len(e.Rules.Founders) == 1
}

// connect gives the node a transport under its present id.
func (e *Engine) connect() {
	old := e.transport.Swap(transport.New(transport.Config{
		ID: e.dir.Identity().Id, MaxLevel: e.Rules.MaxLevel, Secrets: e.Secrets, LinkSecrets: e.LinkSecrets, Dial: e.Dial, Logger: e.Logger,
		Heartbeat: e.Rules.Heartbeat, Timeout: e.Rules.Timeout,
	}))
	if old != nil {
		old.Close()
	}
}

func (e *Engine) accept() {
	for {
		conn, err := e.Listener.Accept()
		if err == nil {
			e.transport.Load().Serve(conn)
			continue
		}
		// Other errors, such as a lack of file descriptors, pass.
		select {
		case <-e.stop:
			return
		case <-time.After(e.Rules.Heartbeat):
		}
	}
}

// run takes the node from life to life until it stops.
func (e *Engine) run() {
	defer close(e.done)
	var cause error
	lived := make(chan struct{})
	go func() {
		defer close(lived)
		for cause == nil && e.awaitEnd() {
			cause = e.beginNextLife(e.life.Load())
		}
	}()
	select {
	case <-lived:
		if e.err = cause; cause != nil {
			e.Logger.Error("the node has stopped", "cause", cause)
		}
	case <-e.stop:
	}
	e.err = errors.Join(e.err, e.release(lived))
}

// awaitEnd reports whether the life ended by itself.
func (e *Engine) awaitEnd() bool {
	select {
	case <-e.life.Load().ctx.Done():
		return true
	case <-e.stop:
		return false
	}
}

// beginNextLife begins the life that follows one that has ended, if any does.
func (e *Engine) beginNextLife(ended *life) error {
	cause := context.Cause(ended.ctx)
	if !actors.LivesOn(cause) {
		return cause
	}
	if err := ended.close(); err != nil && !errors.Is(cause, datadir.ErrCorrupt) {
		return err
	}
	return e.beginLife(cause)
}

// release gives back all that the engine holds, once no new life can begin. The
// port goes first, so that peers carry on at once even if the disk is dead.
func (e *Engine) release(lived <-chan struct{}) error {
	e.Stop()
	if e.Listener != nil {
		_ = e.Listener.Close() // The host may have closed it already.
	}
	e.accepting.Wait()
	closed := make(chan error, 1)
	go func() {
		<-lived
		l := e.life.Load()
		if l != nil {
			l.end(errStopped)
		}
		e.transport.Load().Close()
		var err error
		if l != nil {
			err = l.close()
		}
		closed <- errors.Join(err, e.closeBackup(), e.dir.Close())
	}()
	select {
	case err := <-closed:
		return err
	case <-time.After(deadDiskAfter):
		return fmt.Errorf("the disk has not answered for %v; the directory stays locked until it does", deadDiskAfter)
	}
}

// Retire hands the site over if this node is its primary, and makes sure that it
// does not become one again.
func (e *Engine) Retire(ctx context.Context) {
	l := e.life.Load()
	l.tellElection(new(messages.Retire))
	select {
	case <-l.retired:
	case <-l.ctx.Done():
	case <-ctx.Done():
	}
}

// Stop begins to stop the node.
func (e *Engine) Stop() { e.onStop.Do(func() { close(e.stop) }) }

// Done is closed once the node has stopped.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Err says, once Done is closed, what went wrong, if anything did.
func (e *Engine) Err() error { return e.err }

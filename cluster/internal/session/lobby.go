package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// The session's waiters keep their places by one lease, so that those of a dead process go together.
	placeTTL, tendEvery = 3 * time.Second, time.Second
	// retryPause follows a failure that waiting may mend.
	retryPause = 100 * time.Millisecond
)

// lobby is the session's waiters for locks. Each has a place in the site's queue for its key.
// One watch for each key brings the turns of this session alone, and wakes one waiter for each.
type lobby struct {
	session *Session
	// name begins the token of each of the session's locks.
	name string
	// granting is held to get the lease.
	granting chan struct{}

	mu sync.Mutex
	// lease is 0 if there is none.
	lease uint64
	// tend runs for as long as there are rooms.
	rooms map[lockName]*room
}

type lockName struct{ tree, key string }

// room is the waiters for one key.
type room struct {
	// waiters are by token. One that is woken without cause only asks again.
	waiters map[string]chan struct{}
	// stopWatch is nil until one of them has had to wait.
	stopWatch context.CancelFunc
}

func (y *lobby) init(s *Session) {
	y.session, y.name, y.granting, y.rooms = s, rand.Text()[:13], make(chan struct{}, 1), map[lockName]*room{}
}

// wait returns once the lock has been taken, or its place has been given up.
func (y *lobby) wait(ctx context.Context, l *Lock) error {
	r, woken := y.enter(l)
	defer y.exit(r, l)
	var place *messages.Op
	for {
		lease, err := y.placeLease(ctx)
		if err == nil {
			place = &messages.Op{Kind: messages.Op_WAIT, Key: l.Key, Value: l.Token, Ttl: uint64(cmp.Or(l.ttl, placeTTL)), Lease: lease}
			if _, err = l.write(ctx, place); errors.Is(err, model.ErrNoSuchLease) {
				y.lose(lease)
				continue
			}
		}
		if err == nil {
			y.watch(r, l)
			err = y.claimTurn(ctx, l, woken)
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			err = gaveUp(model.ErrLocked, "", endOf(ctx))
		case conditionFailed(err):
			continue
		case MayPass(err):
			sleep(ctx, retryPause)
			wake.Signal(woken) // Its turn may have come.
			continue
		}
		y.leave(l, place)
		return err
	}
}

func (y *lobby) claimTurn(ctx context.Context, l *Lock, woken <-chan struct{}) error {
	select {
	case <-woken:
		return l.acquire(ctx, l.put())
	case <-ctx.Done():
		return ctx.Err()
	case <-y.session.life.Done():
		return model.ErrClosedUnavailable
	}
}

// leave waits a moment for the site, so that the caller does not meet its own place again.
func (y *lobby) leave(l *Lock, place *messages.Op) {
	if place == nil {
		return
	}
	left, done := context.WithTimeout(y.session.life, pollGrace)
	defer done()
	y.session.spawn(func() {
		defer done()
		l.insist(&messages.Op{Kind: messages.Op_LEAVE, Key: place.Key, Value: place.Value, Ttl: place.Ttl, Lease: place.Lease})
	})
	<-left.Done()
}

// hasQueue reports whether others here have places in a lock's queue, so that a try would be in vain.
func (y *lobby) hasQueue(l *Lock) bool {
	y.mu.Lock()
	defer y.mu.Unlock()
	r := y.rooms[lockName{l.Tree, string(l.Key)}]
	return r != nil && r.stopWatch != nil && len(r.waiters) > 0
}

func (y *lobby) enter(l *Lock) (*room, chan struct{}) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if len(y.rooms) == 0 {
		y.session.spawn(y.tend)
	}
	name, woken := lockName{l.Tree, string(l.Key)}, make(chan struct{}, 1)
	if y.rooms[name] == nil {
		y.rooms[name] = &room{waiters: map[string]chan struct{}{}}
	}
	y.rooms[name].waiters[string(l.Token)] = woken
	return y.rooms[name], woken
}

func (y *lobby) exit(r *room, l *Lock) {
	y.mu.Lock()
	defer y.mu.Unlock()
	delete(r.waiters, string(l.Token))
}

func (r *room) wakeAll() {
	for _, woken := range r.waiters {
		wake.Signal(woken)
	}
}

func (y *lobby) watch(r *room, l *Lock) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if r.stopWatch != nil {
		return
	}
	ctx, stop := context.WithCancel(y.session.life)
	r.stopWatch = stop
	request := &messages.WatchRequest{Tree: l.Tree, Prefix: l.Key, ValuePrefix: []byte(y.name)}
	y.session.spawn(func() {
		for more := true; more; more = sleep(ctx, tendEvery) {
			// A turn may have come before the watch began, or while none can be had.
			begun := false
			_ = y.session.follow(ctx, &watcher{request: request, page: func(page *messages.WatchPage) bool {
				y.wakeFor(r, page, !begun)
				begun = true
				return true
			}})
			y.wakeFor(r, nil, true)
		}
	})
}

func (y *lobby) wakeFor(r *room, page *messages.WatchPage, all bool) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if all {
		r.wakeAll()
	}
	for _, change := range page.GetChanges() {
		wake.Signal(r.waiters[string(change.Record.GetValue())])
	}
}

func (y *lobby) currentLease() uint64 {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.lease
}

func (y *lobby) placeLease(ctx context.Context) (uint64, error) {
	select {
	case y.granting <- struct{}{}:
		defer func() { <-y.granting }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if lease := y.currentLease(); lease != 0 {
		return lease, nil
	}
	granted, err := y.writeLease(ctx, &messages.Op{Kind: messages.Op_GRANT, Ttl: uint64(placeTTL)})
	if err != nil {
		return 0, err
	}
	y.mu.Lock()
	defer y.mu.Unlock()
	y.lease = messages.LeaseID(granted.Time, granted.Writer)
	return y.lease, nil
}

func (y *lobby) writeLease(ctx context.Context, op *messages.Op) (model.Result, error) {
	return y.session.Write(ctx, &messages.Write{Ops: []*messages.Op{op}}, 0)
}

// lose has every waiter take a new place, since their lease has ended.
func (y *lobby) lose(lease uint64) {
	y.mu.Lock()
	defer y.mu.Unlock()
	if y.lease == lease {
		y.lease = 0
		for _, r := range y.rooms {
			r.wakeAll()
		}
	}
}

// tend renews the lease, and closes the rooms that have emptied, until there are none.
func (y *lobby) tend() {
	for life := y.session.life; sleep(life, tendEvery) && y.closeEmptyRooms(); {
		if lease := y.currentLease(); lease != 0 {
			if _, err := y.writeLease(life, &messages.Op{Kind: messages.Op_RENEW, Lease: lease}); errors.Is(err, model.ErrNoSuchLease) {
				y.lose(lease)
			}
		}
	}
}

// closeEmptyRooms reports whether any is left. If not, the lease is left to end.
func (y *lobby) closeEmptyRooms() bool {
	y.mu.Lock()
	defer y.mu.Unlock()
	for name, r := range y.rooms {
		if len(r.waiters) > 0 {
			continue
		}
		if delete(y.rooms, name); r.stopWatch != nil {
			r.stopWatch()
		}
	}
	if len(y.rooms) == 0 {
		y.lease = 0
	}
	return len(y.rooms) > 0
}

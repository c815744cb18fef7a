package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// attemptTimeout frees an attempt whose client has vanished without closing. It is
// longer than a session ever waits for one.
const attemptTimeout = 40 * time.Second

func attemptDeadline() time.Time { return time.Now().Add(attemptTimeout) }

// Once makes single attempts for a caller that merges and retries by itself. A read
// that the node cannot serve now is [Unserved].
type Once struct{ caller *Caller }

// Once returns the caller's single attempts.
func (c *Caller) Once() Once { return Once{c} }

// awaitOwnBarrier shares no barrier, which would cost a hop between goroutines.
func (s *Service) awaitOwnBarrier(ctx context.Context, by time.Time, stale bool) error {
	if stale {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	return s.barrier(ctx)
}

// Call returns the site's reply, as [Node.Call] does. An error means that the call
// was not made.
func (o Once) Call(ctx context.Context, call *messages.Call) (*messages.Reply, error) {
	if err := o.check(call); err != nil {
		return nil, err
	}
	var refusals map[uint32]*messages.WriteException
	if batch := call.GetBatch(); batch != nil {
		var err error
		if batch, refusals, err = o.caller.screen(batch); err != nil {
			return nil, err
		}
		call = &messages.Call{Request: &messages.Call_Batch{Batch: batch}}
		defer o.caller.timeWrites(time.Now(), batch.Writes...)
	}
	// The site keeps a write whose client has gone, so its budget must be kept too.
	if o.caller.held.ops > 0 {
		ctx = context.WithoutCancel(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	reply := o.caller.service.config.Node.Call(ctx, call)
	if o.caller.recordCall(call, reply); reply.Links != nil {
		return &messages.Reply{Links: o.caller.visibleLinks(reply.Links)}, nil
	}
	return withRefusals(reply, refusals), nil
}

func (o Once) check(call *messages.Call) error {
	switch request := call.Request.(type) {
	case *messages.Call_Batch:
		return cmp.Or(o.caller.Admit(Write), model.ValidateBatch(request.Batch))
	case *messages.Call_Failover, *messages.Call_Verify:
		return o.caller.Admit(Administer)
	case *messages.Call_MemberChange:
		return cmp.Or(o.caller.Admit(Administer), model.ValidateMemberChange(request.MemberChange))
	case *messages.Call_LinkChange:
		return cmp.Or(o.caller.Admit(Administer), model.ValidateLinkChange(request.LinkChange))
	case *messages.Call_LinkQuery:
		return o.caller.Admit(Read)
	}
	return fmt.Errorf("%w: a client may not make this kind of call", model.ErrInvalid)
}

// Read passes on each key's entry in order, or nil for an absent key, until found
// returns false. A key's own error is a [model.WrongMode] or [model.ErrForbidden].
func (o Once) Read(ctx context.Context, request *messages.ReadRequest, found func(*messages.KeyValue, error) bool) error {
	if err := o.caller.Admit(Read); err != nil {
		return err
	}
	for _, key := range request.Keys {
		if err := model.ValidateRead(key); err != nil {
			return err
		}
	}
	// Release 1's client would take a key's own refusal for its absence, so a lone key's is the request's.
	if len(request.Keys) == 1 {
		if err := o.caller.checkTree(Read, request.Keys[0].Tree); err != nil {
			return err
		}
	}
	defer o.caller.timeRead(time.Now(), metrics.Get, firstTree(request.Keys), len(request.Keys))
	return o.caller.service.direct.getEach(o.caller.charged(ctx), attemptDeadline(), request.Keys, request.Stale, o.caller.checkKey, found)
}

// Lookup is one attempt at [Caller.Lookup].
func (o Once) Lookup(ctx context.Context, request *messages.LookupRequest) (*messages.Lookup, error) {
	return o.caller.lookUp(request, func() (*messages.Lookup, error) {
		if err := model.ValidateLookup(request); err != nil {
			return nil, err
		}
		return o.caller.service.direct.Lookup(o.caller.charged(ctx), attemptDeadline(), request)
	})
}

// Trees is one attempt at [Caller.Trees].
func (o Once) Trees(ctx context.Context) ([]*messages.TreeInfo, error) {
	if err := o.caller.Admit(Read); err != nil {
		return nil, err
	}
	defer o.caller.timeRead(time.Now(), metrics.Trees, "", 1)
	return o.caller.visibleTrees(o.caller.service.direct.Trees(o.caller.charged(ctx), attemptDeadline()))
}

// Scan is one attempt at [Caller.Scan].
func (o Once) Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error {
	if err := cmp.Or(o.caller.AdmitTo(Read, request.Range.GetTree()), model.ValidateRange(request.Range)); err != nil {
		return err
	}
	if err := o.caller.admitStream(ctx, Read); err != nil {
		return err
	}
	return o.caller.timeScan(request, page, func(page func([]*messages.KeyValue) bool) error {
		return o.caller.service.direct.Scan(o.caller.charged(ctx), attemptDeadline(), request, page)
	})
}

// Watch is one attempt at [Caller.Watch]. It ends when the node stops serving.
func (o Once) Watch(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	return o.caller.watch(ctx, o.caller.service.watchOnce, request, page)
}

func (s *Service) watchOnce(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error {
	if err := model.ValidateWatch(request); err != nil {
		return err
	}
	return s.direct.Watch(ctx, attemptDeadline(), request, page)
}

// Backup is one attempt at [Caller.Backup].
func (o Once) Backup(ctx context.Context, w io.Writer, request *messages.BackupRequest) error {
	if err := o.caller.admitStream(ctx, Backup); err != nil {
		return err
	}
	err := o.caller.service.direct.Backup(o.caller.charged(ctx), attemptDeadline(), w, request)
	if _, again := err.(Unserved); again { //nolint:errorlint // A stream that was cut short wraps one too.
		return err
	}
	return o.caller.recordBackup(request, err)
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// Each name has its own allowance, so that a stranger's flood hides nobody else's refusals.
	refusalsPerWindow, refusalWindow = 10, 10 * time.Second
	// An archive asks for changes all the time, and has a line this often.
	archiveLineEvery = time.Hour
	// These two bound the names that are counted, and the sweeps that are followed.
	maxRefusedNames, maxSweeps = 1024, 1024
)

// audit says in the log who did what. It is given no value and no token.
type audit struct {
	logger *slog.Logger
	trees  []string

	mu      sync.Mutex
	refused map[string]*allowance
	// archivedAt has when each name last had a line for an archive.
	archivedAt map[string]time.Time
	// sweeps has where range deletes that have a line are to go on from, hashed.
	sweeps map[uint64]bool
	seed   maphash.Seed
}

type allowance struct {
	began            time.Time
	logged, unlogged int
}

func newAudit(logger *slog.Logger, trees []string) *audit {
	return &audit{
		logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), trees: trees,
		refused: map[string]*allowance{}, archivedAt: map[string]time.Time{}, sweeps: map[uint64]bool{}, seed: maphash.MakeSeed(),
	}
}

// allow reports whether a refusal gets a line, and how many of that name's before it got none.
func (a *audit) allow(name string, now time.Time) (unlogged int, allowed bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refused[name] == nil {
		if len(a.refused) >= maxRefusedNames {
			clear(a.refused)
		}
		a.refused[name] = new(allowance)
	}
	own := a.refused[name]
	if now.Sub(own.began) >= refusalWindow {
		own.began, own.logged = now, 0
	}
	if own.logged == refusalsPerWindow {
		own.unlogged++
		return 0, false
	}
	unlogged, own.unlogged, own.logged = own.unlogged, 0, own.logged+1
	return unlogged, true
}

// continues reports whether a step of a sweep is the one that this node last told its client to make.
// Any other gets a line, since a client could begin in the middle.
func (c *Caller) continues(tree string, op *messages.Op, next []byte) bool {
	a := c.service.audit
	place := func(resume []byte) uint64 {
		return maphash.Comparable(a.seed, [...]string{c.grant.Label, tree, op.Kind.String(), string(op.Key), string(op.End), string(resume)})
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.sweeps[place(op.Resume)]
	if delete(a.sweeps, place(op.Resume)); len(a.sweeps) >= maxSweeps {
		clear(a.sweeps)
	}
	if len(next) > 0 {
		a.sweeps[place(next)] = true
	}
	return known
}

func (c *Caller) log(level slog.Level, action, outcome string, details []slog.Attr) {
	line := append([]slog.Attr{slog.String("action", action), slog.String("by", c.grant.Label)}, details...)
	if !c.host {
		line = append(line, slog.String("from", c.credentials.Address))
	}
	c.service.audit.logger.LogAttrs(context.Background(), level, "audit", append(line, slog.String("outcome", outcome))...)
}

// record writes the line for something that was tried, and returns its error.
func (c *Caller) record(action string, err error, details ...slog.Attr) error {
	outcome := "done"
	if err != nil {
		outcome = err.Error()
	}
	c.log(slog.LevelInfo, action, outcome, details)
	return err
}

func (c *Caller) recordBackup(request *messages.BackupRequest, err error) error {
	switch {
	case request.Changes == nil:
		return c.record("backup", err)
	case err == nil && c.service.audit.isArchiveLineDue(c.grant.Label):
		return c.record("archive", nil)
	}
	return err
}

func (a *audit) isArchiveLineDue(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.archivedAt[name]) < archiveLineEvery {
		return false
	}
	if len(a.archivedAt) >= maxRefusedNames {
		clear(a.archivedAt)
	}
	a.archivedAt[name] = time.Now()
	return true
}

// refuse writes the line for a refusal, unless there have been too many, and returns it.
func (c *Caller) refuse(operation Operation, refusal error) error {
	unlogged, allowed := c.service.audit.allow(c.grant.Label, time.Now())
	if !allowed {
		return refusal
	}
	var details []slog.Attr
	if unlogged > 0 {
		details = append(details, slog.Int("earlier_refusals_not_logged", unlogged))
	}
	c.log(slog.LevelWarn, requirements[operation].word, refusal.Error(), details)
	return refusal
}

func (a *audit) covers(tree string) bool { return messages.MatchesAny(a.trees, tree) }

func isSweep(write *messages.Write) bool {
	return len(write.Ops) == 1 && (write.Ops[0].Kind == messages.Op_DELETE_RANGE || write.Ops[0].Kind == messages.Op_DROP_TREE)
}

// recordWrite writes the lines that a write calls for, if any.
func (c *Caller) recordWrite(write *messages.Write, branches []bool, err error) {
	a := c.service.audit
	switch {
	case err != nil && errors.Is(err, model.ErrForbidden):
		_ = c.refuse(Write, err)
	case !isSweep(write) && len(a.trees) == 0 && !sweepsHistory(write):
	case err != nil && model.ValidateWrite(write) != nil:
		// It was never tried, and its names may be of any length.
	case isSweep(write) && write.Ops[0].Kind == messages.Op_DROP_TREE:
		_ = c.record("drop tree", err, slog.String("tree", write.Tree))
	case isSweep(write):
		op := write.Ops[0]
		_ = c.record("delete range", err, slog.String("tree", write.Tree), slog.String("start", string(op.Key)), slog.String("end", string(op.End)))
	default:
		for _, i := range model.Retrace(write.Ops, branches) {
			c.recordOp(write, write.Ops[i], err)
		}
	}
}

func (c *Caller) recordOp(write *messages.Write, op *messages.Op, err error) {
	tree, _ := write.TreeOf(op)
	switch named := slog.String("tree", tree); {
	case op.Kind == messages.Op_REVOKE:
		_ = c.record("revoke lease", err, slog.String("lease", fmt.Sprintf("%016x", op.Lease)))
	case op.Kind == messages.Op_COMPACT:
		_ = c.record("compact", err, named, slog.Int64("revision", op.History.GetRevision()))
	case op.Kind == messages.Op_BEGIN_IMPORT:
		_ = c.record("begin import", err, named)
	case op.Kind == messages.Op_DELETE && len(op.End) > 0:
		_ = c.record("delete range", err, named, slog.String("start", string(op.Key)), slog.String("end", string(model.SpanOf(op.Key, op.End).End)))
	case len(op.Key) > 0 && op.Kind != messages.Op_CHECK && c.service.audit.covers(tree):
		_ = c.record(strings.ToLower(op.Kind.String()), err, named, slog.String("key", string(op.Key)))
	}
}

// sweepsHistory reports whether a write may take a history tree's keys, or its past, wholesale.
func sweepsHistory(write *messages.Write) bool {
	return write.Mode == messages.Mode_MODE_HISTORY && slices.ContainsFunc(write.Ops, func(op *messages.Op) bool {
		return (op.Kind == messages.Op_DELETE && len(op.End) > 0) || op.Kind == messages.Op_COMPACT || op.Kind == messages.Op_BEGIN_IMPORT
	})
}

// recordLock is recordWrite for a lock that the node's session has taken, or failed to.
func (c *Caller) recordLock(tree string, key []byte, err error) {
	if c.service.audit.covers(tree) && cmp.Or(model.ValidateTree(tree), model.ValidateKey(key)) == nil {
		_ = c.record("lock", err, slog.String("tree", tree), slog.String("key", string(key)))
	}
}

// recordCall writes the lines for one attempt. One that reached no primary did nothing, and is made again.
func (c *Caller) recordCall(call *messages.Call, reply *messages.Reply) {
	if reply.Code == messages.Code_NO_PRIMARY || reply.Code == messages.Code_NOT_SERVING {
		return
	}
	err := model.ReplyError(reply)
	if reply.Code == messages.Code_UNKNOWN_OUTCOME {
		err = fmt.Errorf("%w: %w", model.ErrUnknownOutcome, err)
	}
	switch request := call.Request.(type) {
	case *messages.Call_Batch:
		c.recordBatch(request.Batch, reply.Result.GetExceptions(), err)
	case *messages.Call_Failover:
		_ = c.recordFailover(request.Failover.To, err)
	case *messages.Call_Verify:
		_ = c.record("verify", err)
	case *messages.Call_MemberChange:
		_ = c.recordMemberChange(request.MemberChange.Action, request.MemberChange.Name, err)
	case *messages.Call_LinkChange:
		_ = c.recordLinkChange(request.LinkChange, err)
	}
}

// recordBatch is given the exceptions in the order of their writes.
func (c *Caller) recordBatch(batch *messages.Batch, exceptions []*messages.WriteException, batchErr error) {
	for i, write := range batch.Writes {
		var own *messages.WriteException
		if len(exceptions) > 0 && exceptions[0].Write == uint32(i) {
			own, exceptions = exceptions[0], exceptions[1:]
		}
		err := batchErr
		if own.GetCode() != messages.Code_OK {
			err = model.RefusalOf(write, own)
		}
		if write != void && (!isSweep(write) || !c.continues(write.Tree, write.Ops[0], own.GetResume()) || err != nil) {
			c.recordWrite(write, own.GetBranches(), err)
		}
	}
}

func (c *Caller) recordFailover(to string, err error) error {
	return c.record("failover", err, slog.String("to", to))
}

func (c *Caller) recordMemberChange(action messages.MemberChange_Action, name string, err error) error {
	return c.record(strings.ToLower(action.String())+" member", err, slog.String("member", name))
}

func (c *Caller) recordLinkChange(change *messages.LinkChange, err error) error {
	list := func(name string, items []string) slog.Attr { return slog.String(name, strings.Join(items, ",")) }
	switch order := change.Change.(type) {
	case *messages.LinkChange_Add:
		link := order.Add
		return c.record("add link", err, slog.String("site", link.Site), list("addresses", link.Addresses),
			list("trees", link.Trees), list("send", link.Send), list("receive", link.Receive))
	case *messages.LinkChange_Reverse:
		turn := order.Reverse
		return c.record("reverse link", err, slog.String("site", turn.Site), list("trees", turn.Trees), slog.Bool("force", turn.Force))
	case *messages.LinkChange_Remove:
		return c.record("remove link", err, slog.String("site", order.Remove))
	case *messages.LinkChange_Resolve:
		decision := order.Resolve
		return c.record("resolve link", err, slog.String("site", decision.Site), list("trees", decision.Trees), slog.Bool("discard_local", decision.Discard))
	}
	if change.GetDrain() {
		return c.record("drain", err)
	}
	return c.record("undrain", err)
}

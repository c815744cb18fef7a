package service

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/metrics"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// This file holds a caller to the trees that its token covers.

var errForeignLease = deny(model.ErrForbidden, "%s", model.ForeignLease)

const noDrops = "a token that is held to some trees cannot drop one; delete a range instead"

// AdmitTo is Admit for an operation on one tree.
func (c *Caller) AdmitTo(operation Operation, tree string) error {
	if err := c.Admit(operation); err != nil {
		return err
	}
	return c.checkTree(operation, tree)
}

func (c *Caller) checkTree(operation Operation, tree string) error {
	if c.grant.Covers(tree) {
		return nil
	}
	return c.refuse(operation, deny(model.ErrForbidden, "%s", model.Uncovered(tree)))
}

func (c *Caller) checkKey(key *messages.ReadKey) error { return c.checkTree(Read, key.Tree) }

// admitWrite returns the write to make for the caller.
func (c *Caller) admitWrite(write *messages.Write) (*messages.Write, error) {
	if err := c.Admit(Write); err != nil {
		return nil, err
	}
	if refused := c.checkWrite(write); refused != nil {
		return nil, model.RefusalOf(write, refused)
	}
	return c.owned(write), nil
}

// checkWrite returns nil unless the token does not allow one of a write's ops.
func (c *Caller) checkWrite(write *messages.Write) *messages.WriteException {
	if !c.grant.Confined() {
		return nil
	}
	var covered string
	for i, op := range write.Ops {
		tree, _ := write.TreeOf(op)
		var reason string
		switch {
		case op.IsForLease() && tree == "":
			continue // The state knows whose it is.
		case tree != covered && !c.grant.Covers(tree):
			reason = model.Uncovered(tree)
		case op.Kind == messages.Op_DROP_TREE || op.Kind == messages.Op_BEGIN_IMPORT:
			reason = noDrops
		default:
			covered = tree
			continue
		}
		_ = c.refuse(Write, deny(model.ErrForbidden, "%s", reason))
		return &messages.WriteException{Code: messages.Code_FORBIDDEN, Op: uint32(i), Reason: reason}
	}
	return nil
}

// owned returns a write that says whose it is, if that can matter, and never what a client has claimed.
func (c *Caller) owned(write *messages.Write) *messages.Write {
	var owner string
	if c.grant.Owner != "" && write.IsAfterRelease1() {
		owner = c.grant.Owner
	}
	if owner == "" && write.Owner == "" && !write.Confined {
		return write
	}
	return &messages.Write{
		Tree: write.Tree, Ops: write.Ops, IdempotencyKey: write.IdempotencyKey, Mode: write.Mode, Trees: write.Trees,
		Owner: owner, Confined: owner != "" && c.grant.Confined(),
	}
}

// void takes a forbidden write's place in a batch, and fails at every level. The others so keep their
// indexes, and the log remembers the failure, should the batch be sent again under other rights.
var void = &messages.Write{Ops: []*messages.Op{{Kind: messages.Op_REMOVE}}}

// screen returns the batch to send in place of a client's, and the refusals of its forbidden
// writes by index. A lone write is refused at once.
func (c *Caller) screen(batch *messages.Batch) (*messages.Batch, map[uint32]*messages.WriteException, error) {
	var refusals map[uint32]*messages.WriteException
	writes := make([]*messages.Write, len(batch.Writes))
	for i, write := range batch.Writes {
		refused := c.checkWrite(write)
		if refused == nil {
			writes[i] = c.owned(write)
			continue
		}
		if refusals == nil {
			refusals = map[uint32]*messages.WriteException{}
		}
		refused.Write = uint32(i)
		refusals[refused.Write], writes[i] = refused, void
	}
	if len(refusals) == 1 && len(writes) == 1 {
		return nil, nil, model.RefusalOf(batch.Writes[0], refusals[0])
	}
	return &messages.Batch{Lane: batch.Lane, Sequence: batch.Sequence, After: batch.After, Writes: writes, MinCopies: batch.MinCopies, Fence: batch.Fence}, refusals, nil
}

// withRefusals says why each void write failed. One that an earlier attempt made keeps its outcome.
func withRefusals(reply *messages.Reply, refusals map[uint32]*messages.WriteException) *messages.Reply {
	if len(refusals) == 0 {
		return reply
	}
	reply = proto.CloneOf(reply)
	for i, e := range reply.Result.GetExceptions() {
		if e.Code == messages.Code_INVALID {
			reply.Result.Exceptions[i] = cmp.Or(refusals[e.Write], e)
		}
	}
	return reply
}

// lookUp runs a lookup if the caller may see all that it asks for.
func (c *Caller) lookUp(request *messages.LookupRequest, run func() (*messages.Lookup, error)) (*messages.Lookup, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	for _, key := range request.Keys {
		if err := c.checkTree(Read, key.Tree); err != nil {
			return nil, err
		}
	}
	for _, tree := range [...]string{request.History.GetTree(), request.LeaseTree} {
		if c.hides(tree) {
			return nil, c.checkTree(Read, tree)
		}
	}
	if request.Leases != nil && c.grant.Confined() {
		request.Leases.Owner = c.grant.Owner
	}
	if request.Conflicts != nil {
		request.Conflicts.Within = c.grant.Trees
	}
	defer c.timeRead(time.Now(), metrics.Lookup, cmp.Or(request.History.GetTree(), firstTree(request.Keys)), 1)
	found, err := run()
	if lease := found.GetLease(); lease != nil {
		if c.grant.Confined() && lease.Owner != c.grant.Owner {
			return nil, c.refuse(Read, errForeignLease)
		}
		lease.Owner = ""
	}
	for _, listed := range found.GetListedLeases() {
		listed.Info.Owner = ""
		listed.Holds = slices.DeleteFunc(listed.Holds, func(hold *messages.LeaseHold) bool { return c.hides(hold.Tree) })
	}
	return found, err
}

func (c *Caller) visibleTrees(trees []*messages.TreeInfo, err error) ([]*messages.TreeInfo, error) {
	return slices.DeleteFunc(trees, func(tree *messages.TreeInfo) bool { return !c.grant.Covers(tree.Name) }), err
}

// hides reports whether a row that is about a tree, or about none, is not for the caller.
func (c *Caller) hides(tree string) bool { return tree != "" && !c.grant.Covers(tree) }

// hidesGlob keeps only the globs that tell the caller of no name but its own.
func (c *Caller) hidesGlob(glob string) bool {
	return !c.grant.Covers(glob) && !slices.ContainsFunc(c.grant.Trees, func(own string) bool { return messages.MatchesAny([]string{glob}, own) })
}

func (c *Caller) visibleLinks(report *messages.LinkReport) *messages.LinkReport {
	if !c.grant.Confined() || report == nil {
		return report
	}
	report = proto.CloneOf(report)
	report.Trees = slices.DeleteFunc(report.Trees, func(row *messages.Shipping) bool { return c.hides(row.Tree) })
	report.Histories = slices.DeleteFunc(report.Histories, func(row *messages.Shipping) bool { return c.hides(row.Tree) })
	report.Unshipped = slices.DeleteFunc(report.Unshipped, c.hides)
	for _, link := range report.Links {
		link.Trees, link.Send, link.Receive = slices.DeleteFunc(link.Trees, c.hidesGlob), slices.DeleteFunc(link.Send, c.hidesGlob), slices.DeleteFunc(link.Receive, c.hidesGlob)
		link.Turns = slices.DeleteFunc(link.Turns, func(turn *messages.Turn) bool { return c.hidesGlob(turn.Glob) })
	}
	return report
}

// visibleMetrics leaves out the series of other trees, and those that sum up a link's.
func (c *Caller) visibleMetrics(all prometheus.Gatherer) prometheus.Gatherer {
	return prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := all.Gather()
		return slices.DeleteFunc(families, func(family *dto.MetricFamily) bool {
			if c.grant.Confined() && strings.HasPrefix(family.GetName(), metrics.LinkedSitePrefix) {
				return true
			}
			family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool {
				return slices.ContainsFunc(series.Label, func(label *dto.LabelPair) bool { return label.GetName() == "tree" && c.hides(label.GetValue()) })
			})
			return len(family.Metric) == 0
		}), err
	})
}

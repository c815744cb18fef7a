package etcdapi

import (
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

// The log gets a transaction's compares and changes, and none of its reads. Those are made here
// afterwards, each as of the moment within the revision at which it stood.

func (c *call) txn(r *pb.TxnRequest) (*pb.TxnResponse, error) {
	if err := checkTxn(r, maxTxnOps); err != nil {
		return nil, err
	}
	ops := appendTxn(nil, r)
	if len(ops) > model.MaxBatchOps {
		return nil, rpctypes.ErrGRPCTooManyOps
	}
	if err := checkOverlaps(r); err != nil {
		return nil, err
	}
	writes := slices.ContainsFunc(ops, func(op *messages.Op) bool { return op.Kind == messages.Op_PUT || op.Kind == messages.Op_DELETE })
	var result model.Result
	var err error
	if writes {
		result, err = c.write(&c.caller, ops...)
	} else {
		result.More, err = c.decide(ops, freshnessOf(isSerializable(r)))
	}
	if err != nil {
		return nil, err
	}
	laid := layout{branches: result.More.Branches}
	reply := laid.follow(r)
	if err := c.answerSteps(laid.steps, result.More); err != nil && writes {
		return nil, tookEffect(err)
	} else if err != nil {
		return nil, err
	}
	reply.Header = c.header(result.More.Revision)
	return reply, nil
}

func isSerializable(txn *pb.TxnRequest) bool {
	ops := slices.Concat(txn.Success, txn.Failure)
	return len(ops) > 0 && !slices.ContainsFunc(ops, func(op *pb.RequestOp) bool { return !op.GetRequestRange().GetSerializable() })
}

// decide finds the outcome of ops that change nothing, with no write.
func (c *call) decide(ops []*messages.Op, fresh freshness) (*messages.WriteException, error) {
	revisions, err := c.revisions(fresh)
	if err != nil {
		return nil, err
	}
	way, err := model.Choose(ops, func(compare *messages.Op) (bool, error) {
		holds := model.Holds(compare, nil)
		query := &messages.HistoryQuery{
			Tree: c.server.config.Tree, Key: compare.Key, End: compare.End, Revision: revisions.Latest, Begun: true,
			KeysOnly: compare.History.Target != messages.HistoryOp_VALUE,
		}
		err := c.skim(query, own, func(page *messages.HistoryPage) bool {
			if len(page.Entries) > 0 {
				holds = !slices.ContainsFunc(page.Entries, func(entry *messages.KeyValue) bool { return !model.Holds(compare, entry) })
			}
			return holds
		})
		return holds, err
	})
	for _, check := range way.Ops {
		err = cmp.Or(err, model.CheckRevision(revisions, ops[check].History.Revision))
	}
	return &messages.WriteException{Revision: revisions.Latest, Branches: way.Branches}, err
}

func appendTxn(ops []*messages.Op, txn *pb.TxnRequest) []*messages.Op {
	lengths := &messages.HistoryOp{Compares: uint32(len(txn.Compare))}
	ops = append(ops, &messages.Op{Kind: messages.Op_BRANCH, History: lengths})
	for _, compare := range txn.Compare {
		ops = append(ops, compareOf(compare))
	}
	appendAll := func(list []*pb.RequestOp) (added uint32) {
		before := len(ops)
		for _, op := range list {
			ops = appendOp(ops, op)
		}
		return uint32(len(ops) - before)
	}
	lengths.ThenOps = appendAll(txn.Success)
	lengths.ElseOps = appendAll(txn.Failure)
	return ops
}

func appendOp(ops []*messages.Op, op *pb.RequestOp) []*messages.Op {
	switch r := op.Request.(type) {
	case *pb.RequestOp_RequestTxn:
		return appendTxn(ops, r.RequestTxn)
	case *pb.RequestOp_RequestDeleteRange:
		return append(ops, &messages.Op{Kind: messages.Op_DELETE, Key: r.RequestDeleteRange.Key, End: r.RequestDeleteRange.RangeEnd})
	case *pb.RequestOp_RequestPut:
		put := &messages.Op{Key: r.RequestPut.Key, Value: r.RequestPut.Value, Lease: uint64(r.RequestPut.Lease)}
		if r.RequestPut.IgnoreValue || r.RequestPut.IgnoreLease {
			put.History = &messages.HistoryOp{KeepValue: r.RequestPut.IgnoreValue, KeepLease: r.RequestPut.IgnoreLease}
		}
		return append(ops, put)
	}
	// A read of a revision that cannot be had refuses the whole transaction.
	if revision := op.GetRequestRange().GetRevision(); revision != 0 {
		return append(ops, &messages.Op{Kind: messages.Op_CHECK, History: &messages.HistoryOp{Revision: revision}})
	}
	return ops
}

var relations = map[pb.Compare_CompareResult]messages.HistoryOp_Relation{
	pb.Compare_EQUAL: messages.HistoryOp_EQUAL, pb.Compare_NOT_EQUAL: messages.HistoryOp_NOT_EQUAL,
	pb.Compare_GREATER: messages.HistoryOp_GREATER, pb.Compare_LESS: messages.HistoryOp_LESS,
}

// compareOf follows etcd for what is unknown: such a relation always holds, and such a target is always equal.
func compareOf(compare *pb.Compare) *messages.Op {
	test, known := &messages.HistoryOp{Target: -1}, false
	if test.Relation, known = relations[compare.Result]; !known {
		test.Relation = messages.HistoryOp_ANY
	}
	op := &messages.Op{Kind: messages.Op_COMPARE, Key: compare.Key, End: compare.RangeEnd, History: test}
	switch compare.Target {
	case pb.Compare_VERSION:
		test.Target, test.Number = messages.HistoryOp_WRITES, compare.GetVersion()
	case pb.Compare_CREATE:
		test.Target, test.Number = messages.HistoryOp_CREATED, compare.GetCreateRevision()
	case pb.Compare_MOD:
		test.Target, test.Number = messages.HistoryOp_REVISION, compare.GetModRevision()
	case pb.Compare_LEASE:
		test.Target, test.Number = messages.HistoryOp_LEASE, compare.GetLease()
	case pb.Compare_VALUE:
		test.Target, op.Value = messages.HistoryOp_VALUE, compare.GetValue()
	}
	return op
}

// step is a put, a delete or a range that was done, and the place for its reply.
type step struct {
	request *pb.RequestOp
	reply   *pb.ResponseOp
}

// layout makes the places in a transaction's reply, by the way that its branches went.
type layout struct {
	branches []bool
	steps    []step
}

func (l *layout) follow(txn *pb.TxnRequest) *pb.TxnResponse {
	reply, ops := &pb.TxnResponse{Header: new(pb.ResponseHeader), Succeeded: l.branches[0]}, txn.Failure
	if l.branches = l.branches[1:]; reply.Succeeded {
		ops = txn.Success
	}
	for _, op := range ops {
		place := new(pb.ResponseOp)
		if reply.Responses = append(reply.Responses, place); isNested(op) {
			place.Response = &pb.ResponseOp_ResponseTxn{ResponseTxn: l.follow(op.GetRequestTxn())}
		} else {
			l.steps = append(l.steps, step{op, place})
		}
	}
	return reply
}

// answerSteps fills in the replies, whose headers have only a revision.
func (c *call) answerSteps(steps []step, outcome *messages.WriteException) error {
	at, deleted := moment{c, outcome.Revision, 0}, outcome.Counts
	if slices.ContainsFunc(deleted, func(count int64) bool { return count > 0 }) || slices.ContainsFunc(steps, func(s step) bool { return s.request.GetRequestPut() != nil }) {
		at.revision--
	}
	for _, s := range steps {
		var err error
		switch r := s.request.Request.(type) {
		case *pb.RequestOp_RequestRange:
			var reply *pb.RangeResponse
			reply, err = at.read(r.RequestRange)
			s.reply.Response = &pb.ResponseOp_ResponseRange{ResponseRange: reply}
		case *pb.RequestOp_RequestPut:
			reply, before := new(pb.PutResponse), (*pb.RangeResponse)(nil)
			if r.RequestPut.PrevKv {
				before, err = at.read(&pb.RangeRequest{Key: r.RequestPut.Key})
			}
			if len(before.GetKvs()) > 0 {
				reply.PrevKv = before.Kvs[0]
			}
			at.changes++
			reply.Header, s.reply.Response = at.header(), &pb.ResponseOp_ResponsePut{ResponsePut: reply}
		case *pb.RequestOp_RequestDeleteRange:
			reply, before := &pb.DeleteRangeResponse{Deleted: deleted[0]}, (*pb.RangeResponse)(nil)
			if r.RequestDeleteRange.PrevKv && reply.Deleted > 0 {
				before, err = at.read(&pb.RangeRequest{Key: r.RequestDeleteRange.Key, RangeEnd: r.RequestDeleteRange.RangeEnd})
			}
			at.changes, deleted = at.changes+uint32(reply.Deleted), deleted[1:]
			reply.Header, reply.PrevKvs, s.reply.Response = at.header(), before.GetKvs(), &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: reply}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moment is the tree after a revision and so many changes of the next.
type moment struct {
	call     *call
	revision int64
	changes  uint32
}

func (m moment) header() *pb.ResponseHeader {
	return &pb.ResponseHeader{Revision: m.revision + int64(min(m.changes, 1))}
}

func (m moment) read(r *pb.RangeRequest) (*pb.RangeResponse, error) {
	query := m.call.queryOf(r)
	if query.Begun = true; query.Revision == 0 {
		query.Revision, query.Changes = m.revision, m.changes
	}
	reply, err := m.call.readRange(r, query, own)
	if err == nil {
		reply.Header = m.header()
	}
	return reply, err
}

package etcdapi

import (
	"cmp"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// maxTxnOps bounds the longest of a transaction's three lists. Those nested in it share what that leaves.
const maxTxnOps = 128

func checkTxn(txn *pb.TxnRequest, opsLeft int) error {
	if opsLeft -= max(len(txn.GetCompare()), len(txn.GetSuccess()), len(txn.GetFailure())); opsLeft < 0 {
		return rpctypes.ErrGRPCTooManyOps
	}
	if slices.ContainsFunc(txn.GetCompare(), func(compare *pb.Compare) bool { return len(compare.GetKey()) == 0 }) {
		return rpctypes.ErrGRPCEmptyKey
	}
	for _, ops := range [...][]*pb.RequestOp{txn.GetSuccess(), txn.GetFailure()} {
		for _, op := range ops {
			if err := checkOp(op, opsLeft); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkOp(op *pb.RequestOp, opsLeft int) error {
	switch r := op.GetRequest().(type) {
	case *pb.RequestOp_RequestRange:
		return checkRange(r.RequestRange)
	case *pb.RequestOp_RequestTxn:
		return checkTxn(r.RequestTxn, opsLeft)
	case *pb.RequestOp_RequestDeleteRange:
		if len(r.RequestDeleteRange.GetKey()) == 0 {
			return rpctypes.ErrGRPCEmptyKey
		}
		return nil
	case *pb.RequestOp_RequestPut:
		switch put := r.RequestPut; {
		case len(put.GetKey()) == 0:
			return rpctypes.ErrGRPCEmptyKey
		case put.IgnoreValue && len(put.Value) > 0:
			return rpctypes.ErrGRPCValueProvided
		case put.IgnoreLease && put.Lease != 0:
			return rpctypes.ErrGRPCLeaseProvided
		}
		return nil
	}
	return rpctypes.ErrGRPCKeyNotFound
}

// footprint is what a list of operations may change, whichever way its nested transactions go.
type footprint struct {
	puts    map[string]bool
	deletes []model.Span
}

// checkOverlaps refuses a transaction that may put a key twice, or both put and delete one.
func checkOverlaps(txn *pb.TxnRequest) error {
	// Most have one operation in each list, which can overlap with nothing.
	if len(txn.Success) <= 1 && len(txn.Failure) <= 1 && !slices.ContainsFunc(txn.Success, isNested) && !slices.ContainsFunc(txn.Failure, isNested) {
		return nil
	}
	_, err := footprintOfTxn(txn)
	return err
}

func isNested(op *pb.RequestOp) bool { return op.GetRequestTxn() != nil }

func footprintOfTxn(txn *pb.TxnRequest) (footprint, error) {
	either, successErr := footprintOf(txn.Success)
	other, failureErr := footprintOf(txn.Failure)
	for key := range other.puts {
		either.puts[key] = true
	}
	either.deletes = append(either.deletes, other.deletes...)
	return either, cmp.Or(successErr, failureErr)
}

// footprintOf lets through what etcd does: a range with no end overlaps nothing, and nor does a nested
// transaction's delete with the put of one before it. Such a revision changes one key twice.
func footprintOf(ops []*pb.RequestOp) (footprint, error) {
	all := footprint{puts: map[string]bool{}}
	for _, op := range ops {
		if r := op.GetRequestDeleteRange(); r != nil {
			if keys := model.SpanOf(r.Key, r.RangeEnd); len(keys.End) > 0 {
				all.deletes = append(all.deletes, keys)
			}
		}
	}
	for _, op := range ops {
		if !isNested(op) {
			continue
		}
		nested, err := footprintOfTxn(op.GetRequestTxn())
		for key := range nested.puts {
			err = cmp.Or(err, all.put(key))
		}
		if all.deletes = append(all.deletes, nested.deletes...); err != nil {
			return all, err
		}
	}
	for _, op := range ops {
		if r := op.GetRequestPut(); r != nil {
			if err := all.put(string(r.Key)); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

func (f *footprint) put(key string) error {
	if f.puts[key] || slices.ContainsFunc(f.deletes, func(keys model.Span) bool { return keys.Has([]byte(key)) }) {
		return rpctypes.ErrGRPCDuplicateKey
	}
	f.puts[key] = true
	return nil
}

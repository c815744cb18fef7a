package suites

import (
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	etcd "go.etcd.io/etcd/tests/v3/robustness/model"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
	"github.com/heliograph-kv/heliograph/cluster/internal/raftlog"
	"github.com/heliograph-kv/heliograph/messages"
)

// loggedWrites returns the writes in a stopped node's log, in the site's own order and in the terms of etcd's model.
func loggedWrites(t *testing.T, n *site.Node) (writes []etcd.EtcdRequest) {
	log, err := raftlog.Inspect(vfs.Default, filepath.Join(n.Dir, "log"))
	check(t, err)
	defer log.Close()
	_, base, _, last := log.Recovered()
	if base.Index > 1 {
		t.Fatalf("the log of %s begins after entry %d", n.Name, base.Index)
	}
	sequences := map[uint64]uint64{}
	for next := base.Index + 1; next <= last; {
		entries, err := log.Read(next, last+1, 1<<20)
		check(t, err)
		next += uint64(len(entries))
		for _, entry := range entries {
			var proposal messages.Proposal
			if !entry.ChangesMembership {
				check(t, proposal.UnmarshalVT(entry.Data))
			}
			for _, batch := range proposal.Batches {
				// A batch that was sent again is in the log again, and counts once.
				if batch.Sequence > sequences[batch.Lane] {
					sequences[batch.Lane] = batch.Sequence
					for _, write := range batch.Writes {
						writes = append(writes, requestOf(t, write.Ops))
					}
				}
			}
		}
	}
	return writes
}

func requestOf(t *testing.T, ops []*messages.Op) etcd.EtcdRequest {
	txn := new(etcd.TxnRequest)
	switch op := ops[0]; op.Kind {
	case messages.Op_GRANT:
		return etcd.EtcdRequest{Type: etcd.LeaseGrant, LeaseGrant: &etcd.LeaseGrantRequest{LeaseID: int64(op.Lease)}}
	case messages.Op_REVOKE:
		return etcd.EtcdRequest{Type: etcd.LeaseRevoke, LeaseRevoke: &etcd.LeaseRevokeRequest{LeaseID: int64(op.Lease)}}
	case messages.Op_COMPACT:
		return etcd.EtcdRequest{Type: etcd.Compact, Compact: &etcd.CompactRequest{Revision: op.History.Revision}}
	case messages.Op_BRANCH:
		thens := 1 + op.History.Compares
		for _, compare := range ops[1:thens] {
			condition := etcd.EtcdCondition{Key: string(compare.Key), ExpectedRevision: compare.History.Number}
			if compare.History.Target == messages.HistoryOp_WRITES {
				condition.ExpectedRevision, condition.ExpectedVersion = 0, compare.History.Number
			}
			txn.Conditions = append(txn.Conditions, condition)
		}
		ops, txn.OperationsOnFailure = ops[thens:][:op.History.ThenOps], operationsOf(t, ops[thens+op.History.ThenOps:])
	}
	txn.OperationsOnSuccess = operationsOf(t, ops)
	return etcd.EtcdRequest{Type: etcd.Txn, Txn: txn}
}

func operationsOf(t *testing.T, ops []*messages.Op) (operations []etcd.EtcdOperation) {
	for _, op := range ops {
		switch op.Kind {
		case messages.Op_PUT:
			put := etcd.PutOptions{Key: string(op.Key), Value: etcd.ToValueOrHash(string(op.Value)), LeaseID: int64(op.Lease)}
			operations = append(operations, etcd.EtcdOperation{Type: etcd.PutOperation, Put: put})
		case messages.Op_DELETE:
			operations = append(operations, etcd.EtcdOperation{Type: etcd.DeleteOperation, Delete: etcd.DeleteOptions{Key: string(op.Key)}})
		default:
			t.Fatalf("the traffic made an op that its model lacks: %v", op)
		}
	}
	return operations
}

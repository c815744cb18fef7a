package suites

import (
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"
	etcd "go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"
)

// narrowed says more of the failed writes than their clients knew, from the log. That can only make the check stricter.
// The validators try each such write at every point after it was sent, which can take minutes.
// Here one that is not in the log is left out, and one that is begins after those before it.
func narrowed(reports []report.ClientReport, logged []etcd.EtcdRequest) []report.ClientReport {
	sent := map[string][]*porcupine.Operation{}
	reports = slices.Clone(reports)
	for i := range reports {
		reports[i].KeyValue = slices.Clone(reports[i].KeyValue)
		for j := range reports[i].KeyValue {
			op := &reports[i].KeyValue[j]
			effect := effectOf(op.Input.(etcd.EtcdRequest))
			sent[effect] = append(sent[effect], op)
		}
	}
	unanswered, notBefore := map[string]int{}, int64(0)
	for _, write := range logged {
		effect := effectOf(write)
		if unanswered[effect]++; effect == "" || len(sent[effect]) != 1 {
			continue
		}
		op := sent[effect][0]
		if notBefore = max(notBefore, op.Call); hasFailed(*op) {
			op.Call, op.Return = notBefore, max(op.Return, notBefore+1)
		}
	}
	for effect, ops := range sent {
		for _, op := range ops {
			if !hasFailed(*op) {
				unanswered[effect]--
			}
		}
	}
	for i := range reports {
		reports[i].KeyValue = slices.DeleteFunc(reports[i].KeyValue, func(op porcupine.Operation) bool {
			effect := effectOf(op.Input.(etcd.EtcdRequest))
			return hasFailed(op) && effect != "" && unanswered[effect] == 0
		})
	}
	return reports
}

func hasFailed(op porcupine.Operation) bool { return op.Output.(etcd.MaybeEtcdResponse).Error != "" }

// effectOf is the same for a write as it was sent and as it was logged, which is without its reads. It is empty for a read or a grant.
func effectOf(request etcd.EtcdRequest) string {
	switch request.Type {
	case etcd.Compact:
		return fmt.Sprint(request.Type, request.Compact.Revision)
	case etcd.LeaseRevoke:
		return fmt.Sprint(request.Type, request.LeaseRevoke.LeaseID)
	case etcd.Txn:
		writes := slices.DeleteFunc(slices.Clone(request.Txn.AllOperations()), func(op etcd.EtcdOperation) bool { return op.Type == etcd.RangeOperation })
		if len(writes) > 0 {
			return fmt.Sprint(request.Txn.Conditions, writes)
		}
	}
	return ""
}

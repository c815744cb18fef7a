package suites

import (
	"bytes"
	"math/rand/v2"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// keys are no more than twelve, because only up to there does etcd's sort leave ties in order.
var keys = []string{"\x00", "a", "a\x00", "a\x00b", "a/1", "a/2", "b", "b\xff", "c", "d", "\xff", "\xff\xff"}

// dice makes requests, of which some are not valid.
type dice struct {
	*rand.Rand
	// revision and compacted are the servers'.
	revision, compacted int64
}

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) key() []byte {
	if d.oneIn(150) {
		return nil
	}
	return []byte(pick(d, keys...))
}

func (d *dice) end() []byte {
	return []byte(pick(d, "", "", "", "\x00", "\x00", "b", "a0", "\xff\xff\xff", pick(d, keys...)))
}

func (d *dice) value() []byte {
	if d.oneIn(60) {
		return bytes.Repeat([]byte{byte(d.IntN(256))}, pick(d, 2<<10, 200<<10, 700<<10))
	}
	return []byte(pick(d, "", "1", "2", "three", "\x00\xff"))
}

func (d *dice) lease() int64 { return pick[int64](d, 1, 1, 2, 3, 4, -7, 1<<62) }

// someRevision is most often one of the last few.
func (d *dice) someRevision() int64 {
	return pick(d, d.revision, d.revision-d.Int64N(10), d.revision-d.Int64N(10), d.compacted+d.Int64N(d.revision-d.compacted+1),
		d.compacted, d.compacted-1, d.revision+1, pick[int64](d, -2, -1, 1))
}

func (d *dice) seldom(n int, number func() int64) int64 {
	if d.oneIn(n) {
		return number()
	}
	return 0
}

func (d *dice) rangeRequest() *pb.RangeRequest {
	r := &pb.RangeRequest{
		Key: d.key(), RangeEnd: d.end(), Limit: pick[int64](d, 0, 0, 1, 2, 5, 100, -1), Revision: d.seldom(3, d.someRevision),
		Serializable: d.oneIn(5), KeysOnly: d.oneIn(5), CountOnly: d.oneIn(10),
		MinModRevision: d.seldom(12, d.someRevision), MaxModRevision: d.seldom(12, d.someRevision),
		MinCreateRevision: d.seldom(12, d.someRevision), MaxCreateRevision: d.seldom(12, d.someRevision),
	}
	if d.oneIn(2) {
		r.SortOrder, r.SortTarget = pb.RangeRequest_SortOrder(d.IntN(3)), pb.RangeRequest_SortTarget(d.IntN(5))
	}
	if d.oneIn(100) {
		r.SortOrder, r.SortTarget = pb.RangeRequest_SortOrder(d.IntN(5)), pb.RangeRequest_SortTarget(d.IntN(8))
	}
	return r
}

func (d *dice) putRequest() *pb.PutRequest {
	r := &pb.PutRequest{Key: d.key(), Value: d.value(), Lease: d.seldom(4, d.lease), PrevKv: d.oneIn(3), IgnoreValue: d.oneIn(12), IgnoreLease: d.oneIn(12)}
	if r.IgnoreValue && !d.oneIn(10) {
		r.Value = nil
	}
	if d.oneIn(500) {
		r.Value = make([]byte, pick(d, 1500<<10, 1600<<10))
	}
	return r
}

func (d *dice) deleteRequest() *pb.DeleteRangeRequest {
	r := &pb.DeleteRangeRequest{Key: d.key(), PrevKv: d.oneIn(2)}
	if d.oneIn(3) {
		r.RangeEnd = d.end()
	}
	return r
}

func (d *dice) compare() *pb.Compare {
	c := &pb.Compare{Key: d.key(), Result: pb.Compare_CompareResult(d.IntN(4)), Target: pb.Compare_CompareTarget(d.IntN(5))}
	if d.oneIn(4) {
		c.RangeEnd = d.end()
	}
	// The operand is now and then of another kind than the target, or the enums are out of range.
	operand := c.Target
	if d.oneIn(20) {
		c.Result, c.Target, operand = pb.Compare_CompareResult(d.IntN(6)), pb.Compare_CompareTarget(d.IntN(7)), pb.Compare_CompareTarget(d.IntN(6))
	}
	switch operand {
	case pb.Compare_VERSION:
		c.TargetUnion = &pb.Compare_Version{Version: d.Int64N(4)}
	case pb.Compare_CREATE:
		c.TargetUnion = &pb.Compare_CreateRevision{CreateRevision: pick(d, 0, d.someRevision())}
	case pb.Compare_MOD:
		c.TargetUnion = &pb.Compare_ModRevision{ModRevision: pick(d, 0, d.someRevision())}
	case pb.Compare_VALUE:
		c.TargetUnion = &pb.Compare_Value{Value: d.value()}
	case pb.Compare_LEASE:
		c.TargetUnion = &pb.Compare_Lease{Lease: d.seldom(2, d.lease)}
	}
	return c
}

func (d *dice) txnRequest() *pb.TxnRequest {
	var puts []*pb.PutRequest
	// mayOverlap is set if a delete may come before a put of its key, which etcd's checks miss.
	mayOverlap, readOnly := false, d.oneIn(4)
	var txn func(depth int) *pb.TxnRequest
	ops := func(depth int) (list []*pb.RequestOp) {
		count := d.IntN(4)
		if d.oneIn(150) {
			count = pick(d, 126, 128, 129)
		}
		for range count {
			op := new(pb.RequestOp)
			switch kind := d.IntN(10); {
			case d.oneIn(1000):
			case kind == 0 && depth < 3 && count < 100:
				op.Request = &pb.RequestOp_RequestTxn{RequestTxn: txn(depth + 1)}
			case kind < 4 || readOnly || count > 100:
				r := d.rangeRequest()
				if count > 100 {
					r = &pb.RangeRequest{Key: []byte("a"), KeysOnly: true}
				}
				op.Request = &pb.RequestOp_RequestRange{RequestRange: r}
			case kind < 8:
				puts = append(puts, d.putRequest())
				op.Request = &pb.RequestOp_RequestPut{RequestPut: puts[len(puts)-1]}
			default:
				r := d.deleteRequest()
				op.Request, mayOverlap = &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: r}, mayOverlap || depth > 0 || len(r.RangeEnd) > 0
			}
			list = append(list, op)
		}
		return list
	}
	txn = func(depth int) *pb.TxnRequest {
		r := &pb.TxnRequest{Success: ops(depth), Failure: ops(depth)}
		for range d.IntN(3) {
			r.Compare = append(r.Compare, d.compare())
		}
		return r
	}
	r := txn(0)
	for _, put := range puts {
		// Keeping what has just been deleted stops etcd.
		put.IgnoreValue, put.IgnoreLease = put.IgnoreValue && !mayOverlap, put.IgnoreLease && !mayOverlap
	}
	return r
}

func (d *dice) watchRequest() *pb.WatchCreateRequest {
	r := &pb.WatchCreateRequest{
		Key: d.key(), RangeEnd: d.end(), StartRevision: d.seldom(2, d.someRevision), PrevKv: d.oneIn(2), Fragment: d.oneIn(3),
		WatchId: d.seldom(3, func() int64 { return pick[int64](d, 1, 2, 77) }),
	}
	for _, filter := range []pb.WatchCreateRequest_FilterType{pb.WatchCreateRequest_NOPUT, pb.WatchCreateRequest_NODELETE, 9} {
		if d.oneIn(6) {
			r.Filters = append(r.Filters, filter)
		}
	}
	return r
}

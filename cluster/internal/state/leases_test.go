package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func onLease(kind messages.Op_Kind, lease uint64) *messages.Write {
	return in("", &messages.Op{Kind: kind, Lease: lease})
}

func leased(key string, lease uint64) *messages.Op {
	op := put(key, "v")
	op.Lease = lease
	return op
}

func (s *subject) grantLease(ttl uint64) uint64 {
	result := s.write(start, in("", &messages.Op{Kind: messages.Op_GRANT, Ttl: ttl}))
	return messages.LeaseID(result.FirstTime, result.Writer)
}

// pass lets time go by under the primary of a term, which then does its chores.
func (s *subject) pass(term, elapsed uint64) {
	s.term = term
	_, err := s.propose(&messages.Proposal{Stamp: start, Chores: true, Elapsed: elapsed})
	check(s.t, err)
}

func (s *subject) lease(id uint64) *messages.LeaseInfo {
	found, err := s.Lookup(&messages.LookupRequest{Lease: id})
	check(s.t, err)
	return found.Lease
}

func (s *subject) wantNoRowsOfLeases() {
	s.t.Helper()
	for _, space := range []byte{spaceLeases, spaceLeaseMembers, spaceLeaseEnds, spaceQueues} {
		if rows, _ := s.countRows(space); rows > 0 || s.Meta().Leases != nil {
			s.t.Errorf("space %x has %d rows, and the clock is %v", space, rows, s.Meta().Leases)
		}
	}
}

func TestALeaseTakesItsKeysAsOneBatch(t *testing.T) {
	s := openAtLevel2(t)
	lease, other := s.grantLease(10*second), s.grantLease(minute)
	s.write(start, in("t", leased("a", lease), leased("b", lease), leased("kept", lease), leased("moved", lease), leased("gone", lease)), in("u", leased("c", lease)))
	s.write(start, in("t", put("kept", "1")), in("t", leased("moved", other)), in("t", del("gone")))
	wantEqual(t, s.lease(lease).Keys, uint64(3))
	head := s.feedPage("t", 0).Head

	s.pass(2, 9*second)
	s.write(start, onLease(messages.Op_RENEW, lease))
	s.reseed()
	s.pass(2, 10*second-1)
	wantEqual(t, s.feedPage("t", 0).Head, head)
	s.pass(2, 1)
	var kinds []messages.Record_Kind
	for _, r := range s.feed("t", head) {
		kinds = append(kinds, r.Kind)
	}
	wantEqual(t, kinds, []messages.Record_Kind{messages.Record_DELETE, messages.Record_DELETE, messages.Record_COMMIT})
	wantEqual(t, s.contents(lww), "kept=1 moved=v")
	wantEqual(t, s.countKeys("u"), 0)
	for _, write := range []*messages.Write{onLease(messages.Op_RENEW, lease), onLease(messages.Op_REVOKE, lease), in("t", leased("a", lease))} {
		wantEqual(t, s.outcome(write).Code, messages.Code_NO_SUCH_LEASE)
	}
	s.write(start, onLease(messages.Op_REVOKE, other))
	wantEqual(t, s.contents(lww), "kept=1")
	s.wantNoRowsOfLeases()
}

func TestOnlyTheFirstNewPrimaryRestoresALease(t *testing.T) {
	s := openAtLevel2(t)
	lease := s.grantLease(10 * second)
	remaining := func() uint64 { return (s.lease(lease).GetRemaining() + second/2) / second }
	s.pass(2, 8*second)
	s.pass(3, 0)
	wantEqual(t, remaining(), uint64(10))
	s.pass(3, 4*second)
	s.pass(4, 0)
	wantEqual(t, remaining(), uint64(6))

	s.write(start, onLease(messages.Op_RENEW, lease))
	s.pass(4, 5*second)
	s.pass(5, 0)
	wantEqual(t, remaining(), uint64(10))
	// More terms than the clock remembers may add to its time, but only once.
	for term := uint64(6); s.lease(lease) != nil; term++ {
		if s.pass(term, second/10); term > 6+200 {
			t.Fatal("a run of failovers keeps the lease")
		}
	}
}

func TestALeaseHoldsABatchsWorth(t *testing.T) {
	s := openAtLevel2(t)
	many, long := s.grantLease(minute), s.grantLease(minute)
	full, large := in("t"), in("t")
	for i := range maxLeaseMembers {
		full.Ops = append(full.Ops, leased(fmt.Sprint(i), many))
	}
	for i := range maxLeaseBytes >> 12 {
		large.Ops = append(large.Ops, leased(fmt.Sprintf("%4096d", i), long))
	}
	wantEqual(t, len(s.write(start, full, large).Exceptions), 0)
	for _, lease := range []uint64{many, long} {
		wantEqual(t, s.outcome(in("u", leased("more", lease))).Code, messages.Code_LEASE_FULL)
	}
	wantEqual(t, s.outcome(in("t", leased("7", many))).Code, messages.Code_OK)
	s.write(start, in("t", del("7")))
	wantEqual(t, s.outcome(in("u", leased("more", many))).Code, messages.Code_OK)
}

func TestASiteHoldsOnlySoManyLeases(t *testing.T) {
	s := openAtLevel2(t)
	lease := s.grantLease(minute)
	s.applier.meta.Leases.Count = maxLeases
	grant := in("", &messages.Op{Kind: messages.Op_GRANT, Ttl: minute})
	wantEqual(t, s.outcome(grant).Code, messages.Code_TOO_MANY_LEASES)
	s.write(start, onLease(messages.Op_REVOKE, lease))
	wantEqual(t, s.outcome(grant).Code, messages.Code_OK)
}

func queueOp(kind messages.Op_Kind, waiter string, lease uint64) *messages.Write {
	return in("t", &messages.Op{Kind: kind, Key: []byte("lock"), Value: []byte(waiter), Ttl: minute, Lease: lease})
}

func TestALockPassesToItsWaitersInOrderHoweverItIsFreed(t *testing.T) {
	s := openAtLevel2(t)
	live, dead := s.grantLease(minute), s.grantLease(second)
	s.write(start, in("t", leased("lock", dead)))
	for waiter := range strings.FieldsSeq("dead-1 a b left dead-2 c a d e") {
		lease := live
		if strings.HasPrefix(waiter, "dead") {
			lease = dead
		}
		s.write(start, queueOp(messages.Op_WAIT, waiter, lease))
	}
	s.write(start, queueOp(messages.Op_LEAVE, "left", live))
	s.restart()
	barging := put("lock", "barging")
	barging.IfAbsent = true
	var holders []string
	for _, free := range []func(){
		func() { s.pass(2, second) },
		func() { s.write(start, in("t", del("lock")), in("t", barging)) },
		func() { s.doChores(start + claimNanos) },
		func() { s.write(start, queueOp(messages.Op_LEAVE, "c", live)) },
		func() { s.write(start, in("t", &messages.Op{Kind: messages.Op_DROP_TREE})) },
		func() { s.write(start, in("t", del("lock"))) },
	} {
		free()
		holders = append(holders, s.value("lock"))
	}
	if want := strings.Fields("a b c d e absent"); !slices.Equal(holders, want) {
		t.Errorf("the holders are %v, want %v", holders, want)
	}
	s.write(start, queueOp(messages.Op_WAIT, "late", live), onLease(messages.Op_RENEW, live))
	wantEqual(t, s.value("lock"), "late")
	s.write(start, onLease(messages.Op_REVOKE, live))
	s.wantNoRowsOfLeases()
}

func TestADrainedSiteTakesRenewals(t *testing.T) {
	s := openAtLevel2(t)
	lease := s.grantLease(minute)
	s.step(&messages.LinkStep{Step: &messages.LinkStep_Change{Change: &messages.LinkChange{Change: &messages.LinkChange_Drain{Drain: true}}}})
	wantEqual(t, s.outcome(onLease(messages.Op_RENEW, lease)).Code, messages.Code_OK)
	wantEqual(t, s.outcome(in("t", leased("k", lease))).Code, messages.Code_DRAINED)
}

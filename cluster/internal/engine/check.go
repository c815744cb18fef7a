package engine

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// lookEvery is how often a node asks itself whether a check or a new seed is due.
	lookEvery = time.Second
	// firstCheckAfter spares a node that has just started.
	firstCheckAfter = 10 * time.Minute
	upkeepWait      = 2 * time.Second
)

// checkOrders passes what the applier has done to the goroutine that tends the checks.
type checkOrders struct {
	// latest follows the state's own only once captured has caught up with it.
	latest   atomic.Pointer[messages.StoredCheck]
	captured atomic.Pointer[state.Dump]
	changed  chan struct{}
}

// capture keeps the state as of an order, in place of any earlier. It takes nil too.
func (o *checkOrders) capture(dump *state.Dump) {
	if old := o.captured.Swap(dump); old != nil {
		old.Close()
	}
}

func (o *checkOrders) publish(check *messages.StoredCheck) {
	if o.latest.Swap(check) != check {
		wake.Signal(o.changed)
	}
}

// take returns the state as of a check's order, or nil if that was not captured.
func (o *checkOrders) take(number uint64) *state.Dump {
	dump := o.captured.Load()
	if dump == nil || dump.Meta().Check.Number != number || !o.captured.CompareAndSwap(dump, nil) {
		return nil
	}
	return dump
}

// LatestCheck returns the site's, or nil if the node knows of none.
func (e *Engine) LatestCheck() *messages.StoredCheck { return e.life.Load().meta().GetCheck() }

func (l *life) orderOfCheck(urgent bool) *messages.Call {
	order := &messages.CheckOrder{Urgent: urgent}
	for _, m := range l.meta().GetMembership().GetMembers() {
		if !m.Witness {
			order.Members = append(order.Members, m.Id)
		}
	}
	return messages.UpkeepCall(&messages.Upkeep{Step: &messages.Upkeep_Check{Check: order}})
}

// tendChecks does this node's part in each check, and acts on what is found.
func (l *life) tendChecks() {
	orders, began := &l.storage.orders, time.Now()
	changed := began
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	var (
		own    examination
		logged []string
	)
	defer own.stop()
	for {
		check := orders.latest.Load()
		if differing := check.GetDiffering(); !slices.Equal(differing, logged) {
			if logged = differing; len(differing) > 0 {
				l.engine.Logger.Error(model.CopiesDiffer(check.DifferingTrees()))
			}
		}
		if !check.Awaits(l.id) {
			own.stop()
			if stale := orders.take(check.GetNumber()); stale != nil {
				stale.Close()
			}
		} else if own.number != check.Number {
			own.start(l, check)
		}
		// The pause lets whoever waits for the check see the damage before it is mended.
		if check.FindingOf(l.id).GetDamage() != "" && time.Since(changed) >= lookEvery {
			l.giveUpCopyIfSafe(check)
		}
		if time.Since(began) >= min(l.engine.CheckEvery, firstCheckAfter) {
			l.orderCheckIfDue(check)
		}
		select {
		case <-l.ctx.Done():
			return
		case <-orders.changed:
			changed = time.Now()
		case <-ticker.C:
		}
	}
}

// examination is the goroutine that reads this node's copy for one check.
type examination struct {
	number  uint64
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (x *examination) start(l *life, check *messages.StoredCheck) {
	x.stop()
	var ctx context.Context
	ctx, x.cancel = context.WithCancel(l.ctx)
	x.number = check.Number
	x.running.Go(func() { l.examine(ctx, check) })
}

func (x *examination) stop() {
	if x.number != 0 {
		x.cancel()
		x.running.Wait()
		x.number = 0
	}
}

func (l *life) orderCheckIfDue(last *messages.StoredCheck) {
	every, news := l.engine.CheckEvery, l.news.Load()
	if every == 0 || !news.Serving || news.Level <= messages.FirstLevel || time.Since(time.Unix(0, int64(last.GetBegan()))).Abs() < every {
		return
	}
	// A copy that takes longer than the interval must still be read to its end.
	report, err := l.engine.Report(l.ctx)
	if err == nil && !slices.ContainsFunc(report.Members, func(m *messages.MemberReport) bool { return IsChecking(last, m) }) {
		l.callBriefly(l.orderOfCheck(false))
	}
}

// IsChecking reports whether a member is a live data node that has yet to end its part in a check.
func IsChecking(check *messages.StoredCheck, m *messages.MemberReport) bool {
	return !m.Member.Witness && m.Standing.State != messages.MemberState_STATE_FAILED && check.Awaits(m.Member.Id)
}

func (l *life) callBriefly(call *messages.Call) *messages.Reply {
	ctx, cancel := context.WithTimeout(l.ctx, upkeepWait)
	defer cancel()
	return l.engine.Call(ctx, call)
}

// giveUpCopyIfSafe has a damaged node seeded again. A primary hands over first.
func (l *life) giveUpCopyIfSafe(check *messages.StoredCheck) {
	report, err := l.engine.Report(l.ctx)
	if err != nil {
		return
	}
	switch source := sourceOfSeed(check, report, l.id, int(l.engine.Rules.MinCopies)); {
	case source == nil:
	case report.Role == messages.Role_ROLE_PRIMARY:
		l.callBriefly(&messages.Call{Request: &messages.Call_Failover{Failover: &messages.Failover{To: source.Name}}})
	default:
		l.Fail(fmt.Errorf("%w: %s; the copy on %s has passed a whole check", datadir.ErrCorrupt, check.FindingOf(l.id).Damage, source.Name))
	}
}

// sourceOfSeed returns the member whose copy may replace a damaged one, or nil if that must stay.
// It is the primary, unless the damaged node is.
func sourceOfSeed(check *messages.StoredCheck, site *messages.Report, damaged uint64, minCopies int) *messages.Member {
	self := slices.IndexFunc(site.Members, func(m *messages.MemberReport) bool { return m.Member.Id == damaged })
	if self < 0 || check.Awaits(damaged) || len(check.Differing) > 0 {
		return nil
	}
	votes, isPrimary := site.Members[self].Member.Voter, site.Role == messages.Role_ROLE_PRIMARY
	if votes && site.Health != messages.Health_HEALTH_PROTECTED {
		return nil
	}
	var source *messages.Member
	copies := 0
	for i, m := range site.Members {
		if m.Member.Witness || !m.Member.Voter {
			continue
		}
		copies++
		finding := check.FindingOf(m.Member.Id)
		switch isSound := finding.GetDamage() == ""; {
		case check.Awaits(m.Member.Id):
			if votes {
				return nil // It may be damaged too, and come first.
			}
		case isSound && !finding.Partial && (isPrimary || m.Role == messages.Role_ROLE_PRIMARY):
			source = m.Member
		case !isSound && votes && !isPrimary && i < self:
			return nil // Voters go one at a time, or the site would lose its majority.
		}
	}
	if votes && copies <= minCopies {
		return nil // Writes would be refused for as long as the seed took.
	}
	return source
}

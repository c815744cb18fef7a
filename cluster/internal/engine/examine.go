package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/raftlog"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// A check in the background reads this much a second, in steps that are too short to delay a write.
	checkBytesPerSecond, checkStepBytes = 2 << 20, 32 << 10
	// It is faster for a state so large that reading it once would take longer than this.
	longestPassSeconds = 6 * 60 * 60
	maxDamageBytes     = 200
	reportAgainAfter   = 200 * time.Millisecond
)

// examine reads this node's copy, and reports until the site has heard.
func (l *life) examine(ctx context.Context, check *messages.StoredCheck) {
	logger, began := l.engine.Logger, time.Now()
	report := &messages.CheckReport{Finding: &messages.CopyFinding{Member: l.id, Check: check.Number}}
	err := l.storage.examine(report, newPace(ctx, check.Urgent, l.engine.Disk().StateBytes))
	if isShortage(err) {
		report.Finding.Partial = true
		logger.Warn("this node's copy could not be checked to its end", "cause", err)
	} else if damage, found := errors.AsType[store.Damage](err); found && ctx.Err() == nil {
		text := damage.Error()
		report.Finding.Damage = strings.ToValidUTF8(text[:min(len(text), maxDamageBytes)], "")
		logger.Error("this node's copy is damaged", "cause", damage)
	} else if err != nil {
		return // The node is stopping, or a later check has begun.
	} else {
		logger.Info("this node's copy is sound", "took", time.Since(began).Round(time.Millisecond), "compared", report.Digests != nil)
	}
	for call := messages.UpkeepCall(&messages.Upkeep{Step: &messages.Upkeep_Report{Report: report}}); l.callBriefly(call).Code != messages.Code_OK; {
		if pause(ctx, reportAgainAfter) != nil {
			return
		}
	}
}

// isShortage reports whether a check has failed for want of something, which says nothing of the copy.
func isShortage(err error) bool {
	return slices.ContainsFunc([]error{store.ErrPinned, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM}, func(kind error) bool { return errors.Is(err, kind) })
}

// examine reads the log, the files and the rows. It adds digests to the report if the rows are those of the order.
func (s *storage) examine(report *messages.CheckReport, pace store.Pace) (err error) {
	dump := s.orders.take(report.Finding.Check)
	isOfOrder := dump != nil
	if !isOfOrder {
		if dump, err = s.Dump(); err != nil {
			return err
		}
	}
	defer dump.Close()
	if err := s.checkLog(dump.Meta().Applied.Index, pace); err != nil {
		return err
	}
	if err := s.CheckFiles(pace); err != nil {
		return err
	}
	trees, whole, err := state.Digest(dump, pace)
	if err == nil && isOfOrder {
		report.Digests, report.Finding.Digest = trees, whole
	}
	return err
}

func (s *storage) checkLog(through uint64, pace store.Pace) error {
	for next := s.log.First(); next <= through; {
		entries, err := s.log.Read(next, through+1, checkStepBytes)
		if errors.Is(err, raftlog.ErrAbsent) {
			if next >= s.log.First() {
				return nil // The log has yet to follow a snapshot.
			}
			next = s.log.First()
			continue
		} else if err != nil {
			return store.Damage{Cause: err}
		}
		bytes := 0
		for _, entry := range entries {
			next, bytes = next+1, bytes+entry.SizeVT()
		}
		if err := pace(bytes); err != nil {
			return err
		}
	}
	return nil
}

func newPace(ctx context.Context, urgent bool, stateBytes uint64) store.Pace {
	unpaid, bytesPerSecond := 0, max(checkBytesPerSecond, stateBytes/longestPassSeconds)
	return func(bytes int) error {
		if unpaid += bytes; urgent || unpaid < checkStepBytes {
			return context.Cause(ctx)
		}
		wait := time.Duration(unpaid) * time.Second / time.Duration(bytesPerSecond)
		unpaid = 0
		return pause(ctx, wait)
	}
}

func pause(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

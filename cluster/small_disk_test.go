package cluster_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestASmallDiskFillsWithoutStoppingItsNodeAndEmptiesAgain(t *testing.T) {
	const diskBytes = 96 << 20
	s := newSite(t, "a", func(m *member) { m.disk.totalBytes.Store(diskBytes) })
	only, value := s.lone(), make([]byte, 256<<10)
	for round := range 2 {
		var err error
		stored := 0
		for ; err == nil; stored += len(value) {
			_, _ = rand.Read(value) // It never fails.
			_, err = only.tree().Put(s.ctx(), fmt.Sprintf("%x", value[:8]), value)
		}
		if !errors.Is(err, kv.ErrNoSpace) || stored < diskBytes/8 {
			t.Fatalf("round %d ended after %d bytes: %v", round, stored, err)
		}
		must(t, only.node().DropTree(s.ctx(), "t"))
		s.await("only the feed is left", func() bool {
			status := only.status()
			return status.Health == kv.HealthSingle && status.Disk.LiveBytes+status.Disk.ReclaimableBytes < diskBytes/4
		})
	}
	if only.disk.overfilled.Load() {
		t.Error("the disk was filled to the last byte")
	}
}

func TestMetricsAnswerWhileTheStateWaitsForItsDisk(t *testing.T) {
	s := newSite(t, "a", smallLog)
	only := s.lone()
	only.put("k", "v")
	resume := make(chan struct{})
	only.disk.manifestStall.Store(&resume)
	defer close(resume)
	for !only.disk.manifestStalled.Load() {
		// It may time out, once the memtables are full.
		_, _ = only.tree().Put(within(t, patience/100), "k", make([]byte, 100<<10))
	}
	if only.metric("heliograph_state_bytes") == 0 {
		t.Error("the state has no size")
	}
}

func TestLateExpiryIsAWarningAndAMetric(t *testing.T) {
	s := newSite(t, "a", patient)
	only := s.lone()
	warned := func() bool {
		return strings.Contains(strings.Join(only.status().Warnings, "\n"), "keys are expiring more than 2s late")
	}
	s.await("a stall before a key's time", func() bool {
		const ttl = 500 * time.Millisecond
		began := time.Now()
		s.succeeds(only.tree().Put(s.ctx(), "k", nil, kv.TTL(ttl)))
		only.disk.stall.Lock()
		defer only.disk.stall.Unlock()
		if time.Since(began) >= ttl {
			return false
		}
		s.await("a warning", warned)
		if late := only.metric("heliograph_expiry_lateness_seconds"); late < 2 {
			t.Errorf("the metric has %v s", late)
		}
		return true
	})
	s.await("the warning to pass", func() bool { return !warned() && only.metric("heliograph_expiry_lateness_seconds") == 0 })
}

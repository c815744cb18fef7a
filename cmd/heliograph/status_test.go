package main

import (
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestAMembersStateSaysWhyItIsSilent(t *testing.T) {
	for silence, want := range map[kv.Silence]string{kv.SilenceNone: "failed", kv.SilenceDead: "failed (dead)", kv.SilenceCutOff: "failed (cut off)"} {
		if got := describeState(kv.Member{State: kv.StateFailed, Silence: silence}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

package link

import (
	"testing"

	"github.com/heliograph-kv/heliograph/messages"
)

func TestOnlyTheSameProcessOrItsSuccessorDisplacesACaller(t *testing.T) {
	established := &messages.LinkHello{SiteId: 1, Term: 5, Since: 9}
	for caller, want := range map[*messages.LinkHello]bool{
		{SiteId: 1, Term: 5, Since: 9}: false,
		{SiteId: 1, Term: 6, Since: 3}: false,
		{}:                             false,
		{SiteId: 1, Term: 5, Since: 8}: true,
		{SiteId: 1, Term: 4, Since: 9}: true,
		{SiteId: 2, Term: 6, Since: 9}: true,
	} {
		if isRival(caller, established) != want {
			t.Errorf("%v: want %v", caller, want)
		}
	}
}

package link

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

// A rival is a second process that calls under a linked site's name, such as one that was restored from
// that site's backup. The caller that is established stays, and all three say what is wrong.

const (
	// A primary that has been replaced calls for a moment too, which is no cause for alarm.
	rivalGrace = 2 * time.Second
	// An alarm ends after so long with no call.
	rivalSilence = 10 * time.Second
)

// isRival reports whether a caller is neither the established process nor its successor.
func isRival(caller, established *messages.LinkHello) bool {
	if caller.SiteId == 0 || established.GetSiteId() == 0 {
		return false
	}
	sameProcess := caller.Term == established.Term && caller.Since == established.Since
	return caller.SiteId != established.SiteId || (caller.Term <= established.Term && !sameProcess)
}

// alarm follows a run of a rival's calls.
type alarm struct {
	first, last time.Time
	raised      bool
}

// hear reports whether a call raises the alarm.
func (a *alarm) hear(now time.Time, grace time.Duration) bool {
	if now.Sub(a.last) >= rivalSilence {
		*a = alarm{first: now}
	}
	raises := !a.raised && now.Sub(a.first) >= grace
	a.last, a.raised = now, a.raised || raises
	return raises
}

func (a *alarm) sounds(now time.Time) bool { return a.raised && now.Sub(a.last) < rivalSilence }

const rivalAdvice = "stop the one that is a copy, or remove its link"

// refuseRival returns nil unless another process has the site's half of the link.
func (o *outbound) refuseRival(caller *messages.LinkHello) error {
	for connection, in := range o.m.inbound {
		// A site has at most one, so the order does not matter.
		if in.site != o.Site || !isRival(caller, in.hello) {
			continue
		}
		// A copy may have got in while the site was away. The site is the one at the link's addresses.
		if o.welcomed && caller.SiteId == o.peerSiteID && in.hello.SiteId != o.peerSiteID {
			return nil
		}
		if o.peersRival.hear(o.m.now, rivalGrace) {
			o.m.out.Add(note(slog.LevelWarn, "two processes claim to be one site", o.Site, "", o.peersRivalWarning()))
		}
		if o.peersRival.raised {
			o.m.out.Add(transmission(connection, &messages.LinkMessage{HasRival: true}))
		}
		return fmt.Errorf("another process is already linked to %s as site %s: %s", o.m.cfg.Site, o.Site, rivalAdvice)
	}
	return nil
}

func (o *outbound) hearOfRival() {
	if o.ownRival.hear(o.m.now, 0) {
		o.m.out.Add(note(slog.LevelWarn, "another process claims to be this site", o.Site, "", o.ownRivalWarning()))
	}
}

func (o *outbound) peersRivalWarning() string {
	return fmt.Sprintf("two processes claim to be site %s, and the later one is refused: %s", o.Site, rivalAdvice)
}

func (o *outbound) ownRivalWarning() string {
	return fmt.Sprintf("another process calls %s as site %s, and is refused while this one stays linked: %s", o.Site, o.m.cfg.Site, rivalAdvice)
}

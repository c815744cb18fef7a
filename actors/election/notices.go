package election

import (
	"fmt"
	"slices"
	"time"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	maxNotices = 16
	// noticeLife outlasts the pause between two heartbeats or dials on any preset.
	noticeLife = 5 * time.Second
)

// notices are warnings about other nodes. Each lasts while its cause recurs.
type notices []notice

type notice struct {
	address, text string
	at            time.Time
}

func (n *notices) add(now time.Time, address, format string, args ...any) {
	*n = slices.DeleteFunc(*n, func(old notice) bool { return now.Sub(old.at) > noticeLife })
	fresh := notice{address, fmt.Sprintf(format, args...), now}
	if i := slices.IndexFunc(*n, func(old notice) bool { return old.address == address }); i >= 0 {
		(*n)[i] = fresh
	} else if len(*n) < maxNotices {
		*n = append(*n, fresh)
	}
}

func (n *notices) untrusted(now time.Time, news *messages.PeerNews) {
	n.add(now, news.Peer.Address, "cannot talk to %s: %s", news.Peer.Address, news.Detail)
}

// withdraw drops the notice about an address that has been heard from in good order.
func (n *notices) withdraw(address string) {
	*n = slices.DeleteFunc(*n, func(old notice) bool { return old.address == address })
}

func (n *notices) texts(now time.Time) []string {
	var texts []string
	for _, notice := range *n {
		if now.Sub(notice.at) <= noticeLife {
			texts = append(texts, notice.text)
		}
	}
	return texts
}

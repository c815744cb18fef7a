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
	// tornNoticeLife gives an operator time to see what a node found as it started.
	tornNoticeLife = time.Hour
)

// notices are warnings that pass. One about another node lasts while its cause recurs.
type notices []notice

type notice struct {
	// address is empty if it is about this node.
	address, text string
	until         time.Time
}

func (n notice) isAbout(address string) bool { return n.address != "" && n.address == address }

func (n *notices) add(now time.Time, address, format string, args ...any) {
	*n = slices.DeleteFunc(*n, func(old notice) bool { return now.After(old.until) })
	fresh := notice{address, fmt.Sprintf(format, args...), now.Add(noticeLife)}
	if i := slices.IndexFunc(*n, func(old notice) bool { return old.isAbout(address) }); i >= 0 {
		(*n)[i] = fresh
	} else if len(*n) < maxNotices {
		*n = append(*n, fresh)
	}
}

func (n *notices) untrusted(now time.Time, news *messages.PeerNews) {
	n.add(now, news.Peer.Address, "cannot talk to %s: %s", news.Peer.Address, news.Detail)
}

func (n *notices) torn(now time.Time, name string, last uint64) {
	text := fmt.Sprintf("%s found its log torn, and dropped all after entry %d: unless it lost power in a write, or crashed before --log-size was raised, check its disk", name, last)
	*n = append(*n, notice{text: text, until: now.Add(tornNoticeLife)})
}

// withdraw drops the notice about an address that has been heard from in good order.
func (n *notices) withdraw(address string) {
	*n = slices.DeleteFunc(*n, func(old notice) bool { return old.isAbout(address) })
}

func (n *notices) texts(now time.Time) []string {
	var texts []string
	for _, notice := range *n {
		if !now.After(notice.until) {
			texts = append(texts, notice.text)
		}
	}
	return texts
}

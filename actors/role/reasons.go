package role

import (
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

func overloaded(cfg Config) string {
	return fmt.Sprintf("the writes that wait on %s have reached their limit of %d bytes", cfg.Name, cfg.MaxPendingBytes)
}

func tooFewCopies(needed uint32, news *messages.Announcement) string {
	reason := fmt.Sprintf("the write needs %d copies and can get %d", needed, news.Copies)
	if news.Missing != "" {
		reason += ": waiting for " + news.Missing
	}
	return reason
}

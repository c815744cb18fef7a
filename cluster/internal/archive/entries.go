package archive

import (
	"bufio"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heliograph-kv/heliograph/messages"
)

// maxEntryBytes is far above any that a primary makes.
const maxEntryBytes = 64 << 20

// eachEntry reads entries to the end of r. They must follow an index, one by one.
func eachEntry(r *bufio.Reader, after uint64, visit func(*messages.Entry) error) error {
	for {
		entry := new(messages.Entry)
		if err := (protodelim.UnmarshalOptions{MaxSize: maxEntryBytes}).UnmarshalFrom(r, entry); err == io.EOF { //nolint:errorlint // Only this very one is an orderly end.
			return nil
		} else if err != nil {
			return err
		}
		if after++; entry.Index != after {
			return fmt.Errorf("entry %d is in the place of entry %d", entry.Index, after)
		}
		if err := visit(entry); err != nil {
			return err
		}
	}
}

// stampOf returns the primary's time for an entry, or 0 for one that changes no data.
func stampOf(entry *messages.Entry) (int64, error) {
	var proposal messages.Proposal
	if !entry.ChangesMembership && proposal.UnmarshalVTUnsafe(entry.Data) != nil {
		return 0, fmt.Errorf("entry %d cannot be decoded", entry.Index)
	}
	return int64(proposal.Stamp), nil
}

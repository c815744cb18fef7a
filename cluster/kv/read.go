package kv

import (
	"cmp"
	"context"
	"fmt"

	"github.com/heliograph-kv/heliograph/messages"
)

// Ref names one key for [Client.Read].
type Ref struct {
	Tree, Key string
	// Mode is the tree's. The zero value stands for [ModeLWW].
	Mode Mode
	// Member is the one to look for, in a set.
	Member string
}

// Found is what [Client.Read] found for a [Ref].
type Found struct {
	// Present is set if the key exists, or the set has the member.
	Present bool
	// Entry has a plain key's value. For a counter, its Expires is when this site's share goes.
	Entry
	// Count is a counter's value.
	Count int64
	// Values are a register's, oldest first.
	Values [][]byte
}

var modeNumbers = map[Mode]messages.Mode{
	ModeLWW: messages.Mode_MODE_LWW, ModeCounter: messages.Mode_MODE_COUNTER, ModeSet: messages.Mode_MODE_SET, ModeRegister: messages.Mode_MODE_REGISTER,
}

// Read returns up to [MaxReadKeys] keys of any trees, in the order given, all as of one moment.
// If their values come to more than [MaxBatchBytes], it is [ErrTooLarge].
func (c *Client) Read(ctx context.Context, keys []Ref, options ...GetOption) ([]Found, error) {
	r := readOf(options)
	if err := r.checkPlain(); err != nil {
		return nil, fmt.Errorf("read: %w", err)
	}
	request := &messages.LookupRequest{Stale: r.stale}
	for i, ref := range keys {
		mode, known := modeNumbers[cmp.Or(ref.Mode, ModeLWW)]
		if !known {
			return nil, fmt.Errorf("read: key %d: %w: the mode is lww, counter, set or register, not %.40q", i, ErrInvalid, ref.Mode)
		}
		request.Keys = append(request.Keys, &messages.ReadKey{Tree: ref.Tree, Key: []byte(ref.Key), Mode: mode, Member: []byte(ref.Member)})
	}
	lookup, err := c.site().Lookup(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("read: %w", err)
	}
	all := make([]Found, len(keys))
	for i, found := range lookup.GetEntries() {
		if all[i].Key = keys[i].Key; found.Time != 0 {
			all[i] = Found{Present: true, Entry: newEntry(keys[i].Key, found), Count: found.Count, Values: ownValues(found.Values)}
		}
	}
	return all, nil
}

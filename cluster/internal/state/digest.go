package state

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// CheckFiles is the store's: it reads them through, and returns the first [store.Damage].
func (s *State) CheckFiles(pace store.Pace) error { return s.store.CheckFiles(pace) }

// Digest reads all of a dump, and returns a hash for each tree and one for the whole, which is
// never 0. Where a node keeps its rows plays no part. The error may be [store.Damage].
func Digest(dump *Dump, pace store.Pace) (trees *messages.TreeDigests, whole uint64, err error) {
	var hash xxhash.Digest
	sums := map[string]*uint64{}
	err = dump.Examine(pace, func(key, row []byte) {
		hash.ResetWithSeed(uint64(len(key)))
		_, _ = hash.Write(key) // It never fails.
		_, _ = hash.Write(row)
		owner := ownerOfRow(key)
		sum := sums[string(owner)]
		if sum == nil {
			sum = new(uint64)
			sums[string(owner)] = sum
		}
		*sum += hash.Sum64()
	})
	trees = new(messages.TreeDigests)
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		trees.Trees = append(trees.Trees, &messages.TreeDigest{Tree: name, Digest: *sums[name]})
		whole += *sums[name]
	}
	return trees, max(whole, 1), err
}

// ownerOfRow returns the name of the tree that a row belongs to, if it does.
func ownerOfRow(key []byte) []byte {
	const numberBytes = 8
	named := key[1:]
	switch space := key[0]; {
	case space == spaceTrees:
		return named
	case space == spaceExpiry, space == spaceFeed:
		named = named[min(numberBytes, len(named)):]
	case space < spaceFirstMode && !slices.Contains([]byte{spacePrepared, spaceGraves, spaceQueues, spaceJournal}, space):
		return nil
	}
	nameBytes, n := binary.Uvarint(named)
	if n <= 0 || nameBytes > uint64(len(named)-n) {
		return nil
	}
	return named[n:][:nameBytes]
}

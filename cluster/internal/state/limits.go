package state

import (
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// These constants are rules of applying. Nodes that disagreed on one would reach
// different states from the same log, so a value may change only with a level: add
// the new value beside the old, and choose between them by applier.level.
const (
	maxTrees    = model.MaxTrees
	maxTreeRows = model.MaxTreeNames
	// A dropped tree keeps its row, so that its watchers' positions stay good,
	// until there are this many that no link needs.
	maxDroppedTrees = 1000

	maxLinks        = 64
	maxDictionaries = 256
	// A check remembers so many members, which is twice as many as a site has, and names so many trees.
	maxFindings, maxDiffering = 64, 8
	// maxPreparedBytes is far above any batch that a site accepts, even as CRDT deltas.
	maxPreparedBytes = 32 << 20

	// What one write may remove by deleting whole sets.
	maxSetDeleteRows  = model.MaxBatchOps
	maxSetDeleteBytes = model.MaxBatchBytes
	// What one entry's range deletes may do in all, so that other writes never wait long.
	maxRangeRows  = 2048
	maxRangeBytes = 512 << 10
	// What one entry's expiries may do, so that a million at once hold up no write.
	maxExpiryRows  = 128
	maxExpiryBytes = 512 << 10
	// From level 2 the rows are counted as bytes too, and writes add twice their own keys' cost.
	expiryRowCost   = 2 << 10
	maxExpiryCredit = 64 << 10 * expiryRowCost
	// A tree that has more due than this becomes a backlog, so that it holds up no other.
	frontExpiryBytes  = 32 * expiryRowCost
	maxExpiryBacklogs = 16
	maxPassedListings = 64 << 10
	// A nearer deadline stays listed when its key is written again.
	nearNanos = uint64(time.Minute)
	// A round seeks the next deadline so far ahead, and only now and then further.
	lookAheadNanos, lookFarEveryNanos = uint64(time.Second), uint64(10 * time.Second)
	// An overdue key of a received tree is looked at this often, at the least.
	maxExpiryPauseNanos = uint64(5 * time.Minute)
	// What one entry may do to collect tombstones.
	maxCollectRows                 = 1024
	maxCollectBytes                = 1 << 20
	maxConflicts, maxConflictBytes = model.MaxConflicts, 64 << 20
	// maxOrigins is how many other sites, old incarnations included, a tree remembers hearing from.
	maxOrigins = 2 * maxLinks
	// What one entry may do to end leases.
	maxLeaseRows = 2048
	maxLeases    = model.MaxLeases
	// A lease, or one write's touches, may come to a batch's worth.
	maxLeaseMembers, maxLeaseBytes, maxTouchedBytes = model.MaxBatchOps, model.MaxBatchBytes, model.MaxBatchBytes
	// A touch or a revocation is a few bytes that may rewrite megabytes. Once an entry's have
	// rewritten this much, it refuses the rest.
	maxRewrittenBytes        = 32 << 20
	maxRevisionCost, keyCost = model.MaxRevisionCost, model.KeyCost
	// Compacted rows stay for so long, and at most twice that. One entry then trims so many.
	ripenNanos                = uint64(time.Second)
	maxTrimRows, maxTrimBytes = 2048, 1 << 20
	// leastLift is what a restore adds to a revision, if the clock would add less.
	leastLift = 1_000_000_000
	// keptTermStarts is how many changes of primary the lease clock remembers.
	keptTermStarts = 16
	// A waiter has so long to claim its turn, in case it has died.
	claimNanos = uint64(2 * time.Second)
	// readDiscount is how many times cheaper it is to read a byte than to write one.
	// Removing a key writes little, but reads its value, which may be a megabyte.
	readDiscount = 16

	// feedGenerations is how many parts the feed is kept in. Trimming drops the oldest
	// with one range deletion, whatever the number of trees.
	feedGenerations = 8

	// epochNanos is how long an idempotency key counts, and the least time for
	// which a lane's result is kept.
	epochNanos = uint64(10 * time.Minute)
)

// budget bounds a piece of work.
type budget struct{ rows, bytes int }

func (b *budget) spend(bytes int) { b.rows, b.bytes = b.rows-1, b.bytes-bytes }

func (b *budget) spent() bool { return b.rows <= 0 || b.bytes <= 0 }

func (b *budget) overdrawn() bool { return b.rows < 0 || b.bytes < 0 }

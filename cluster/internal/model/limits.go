package model

import (
	"math"
	"time"

	"github.com/heliograph-kv/heliograph/actors/rules"
)

// Package kv exports and explains these.
const (
	MaxTreeNameBytes       = 128
	MaxKeyBytes            = 4 << 10
	MaxValueBytes          = 1 << 20
	MaxBatchBytes          = 4 << 20
	MaxBatchOps            = 10_000
	MaxIdempotencyKeyBytes = 256
	MaxTrees               = 10_000
	MaxCopies              = rules.MaxVoters
	MaxMemberBytes         = 4 << 10
	MinTTL                 = time.Millisecond
	MaxTTL                 = 100 * 365 * 24 * time.Hour
	MinLockTTL             = 100 * time.Millisecond
	MinLeaseTTL            = 100 * time.Millisecond
	MaxLeases              = 200_000
	MaxHolderBytes         = 256
	MaxConflicts           = 10_000
	MaxReadKeys            = 1000
	MaxHistoryValueBytes   = 3 << 19
)

// MaxRevisionCost bounds what one write to a history tree deletes, compares and copies, and so what one
// lease holds there. A key costs its length and KeyCost. Both are rules of applying the log.
const (
	MaxRevisionCost = 64 << 20
	KeyCost         = 64
)

// ReservedLease is the one id, beside 0, that no client may choose.
const ReservedLease uint64 = math.MaxUint64

// MaxTreeNames counts dropped trees too. Like MaxTrees, MaxLeases, MaxConflicts, MaxBatchOps and MaxBatchBytes,
// it is also a rule of applying the log, and so may change only with a level.
const MaxTreeNames = 2 * MaxTrees

// MaxGlobs bounds each list of patterns for trees' names.
const MaxGlobs = 256

// MaxMergedReads bounds the reads that travel together, or share a barrier.
const MaxMergedReads = 1024

// maxRowNameBytes bounds a stream's place in a tree: an escaped key and a member.
const maxRowNameBytes = 4 * MaxKeyBytes

package kv

import "github.com/heliograph-kv/heliograph/cluster/internal/model"

// A request beyond one of these limits is refused whole.
const (
	// MaxTreeNameBytes is the longest name of a tree: 128 of A-Za-z0-9._-.
	MaxTreeNameBytes = model.MaxTreeNameBytes
	// MaxKeyBytes is the longest key, 4 KiB. A key is any bytes, at least one.
	MaxKeyBytes = model.MaxKeyBytes
	// MaxValueBytes is the largest value, 1 MiB. A value may be empty.
	MaxValueBytes = model.MaxValueBytes
	// MaxHistoryValueBytes is the largest value in a [History], 1.5 MiB.
	MaxHistoryValueBytes = model.MaxHistoryValueBytes
	// MaxBatchBytes bounds the sum of a batch's keys and values at 4 MiB.
	MaxBatchBytes = model.MaxBatchBytes
	// MaxBatchOps is the most operations in a batch, 10,000.
	MaxBatchOps = model.MaxBatchOps
	// MaxIdempotencyKeyBytes is the longest [IdempotencyKey], 256 bytes.
	MaxIdempotencyKeyBytes = model.MaxIdempotencyKeyBytes
	// MaxTrees is the most trees in a site, 10,000.
	MaxTrees = model.MaxTrees
	// MaxMemberBytes is the longest member of a set, 4 KiB. A member is any bytes,
	// at least one.
	MaxMemberBytes = model.MaxMemberBytes
	// MinTTL is the shortest [TTL], a millisecond.
	MinTTL = model.MinTTL
	// MaxTTL is the longest [TTL], 100 years.
	MaxTTL = model.MaxTTL
	// MinLockTTL is the shortest TTL of a [Lock], 100 ms.
	MinLockTTL = model.MinLockTTL
	// MinLeaseTTL is the shortest TTL of a lease, 100 ms.
	MinLeaseTTL = model.MinLeaseTTL
	// MaxLeases is the most leases in a site, 200,000.
	MaxLeases = model.MaxLeases
	// MaxHolderBytes is the longest name of a lock's holder, 256 bytes.
	MaxHolderBytes = model.MaxHolderBytes
	// MaxReadKeys is the most keys in a [Client.Read], 1,000.
	MaxReadKeys = model.MaxReadKeys
)

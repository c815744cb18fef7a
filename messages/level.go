package messages

import "slices"

// A level is a set of rules for what a site applies, stores and sends. The formats
// of directories and backups have the same numbers.
const (
	// FirstLevel is release 1's.
	FirstLevel uint32 = 1
	// MaxLevel is the highest that this release supports.
	MaxLevel uint32 = 2
)

// Level returns the level or format that a field stands for. Release 1 sets none.
func Level(field uint32) uint32 { return max(field, FirstLevel) }

// LevelField returns the field for a level, such that what is written at level 1
// has the same bytes as in release 1.
func LevelField(level uint32) uint32 {
	if level == FirstLevel {
		return 0
	}
	return level
}

// Level returns the lowest level at which every node knows all that a batch asks.
func (b *Batch) Level() uint32 {
	if slices.ContainsFunc(b.GetWrites(), (*Write).IsAfterRelease1) {
		return 2
	}
	return b.GetLinkStep().GetChange().level()
}

// Level is [Batch.Level] for any call.
func (c *Call) Level() uint32 {
	// Upkeep does not count for a batch, since no backup holds what it leaves.
	if c.GetVerify() != nil || c.GetBatch().GetUpkeep() != nil {
		return 2
	}
	return max(c.GetBatch().Level(), c.GetLinkChange().level())
}

func (c *LinkChange) level() uint32 {
	if c.GetAdd().HasOneWayTrees() || c.GetReverse() != nil {
		return 2
	}
	return FirstLevel
}

// IsAfterRelease1 reports whether a write needs level 2.
func (w *Write) IsAfterRelease1() bool {
	return w.Mode > Mode_MODE_REGISTER || len(w.Trees) > 0 || slices.ContainsFunc(w.Ops, func(op *Op) bool {
		return op.Kind > Op_DROP_TREE || op.Lease != 0 || op.AtLeast != nil || op.AtMost != nil || (op.Kind == Op_ADD && op.Ttl != 0)
	})
}

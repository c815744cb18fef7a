package messages

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// UpkeepCall returns a new call that puts a step in the log.
func UpkeepCall(step *Upkeep) *Call {
	return &Call{Request: &Call_Batch{Batch: &Batch{Upkeep: step}}}
}

// FindingOf returns a member's latest finding, or nil.
func (c *StoredCheck) FindingOf(member uint64) *CopyFinding {
	if i := slices.IndexFunc(c.GetFindings(), func(f *CopyFinding) bool { return f.Member == member }); i >= 0 {
		return c.Findings[i]
	}
	return nil
}

// Awaits reports whether a member has yet to end its part in the check, if there is one.
func (c *StoredCheck) Awaits(member uint64) bool {
	return c.FindingOf(member).GetCheck() != c.GetNumber()
}

// DifferingTrees leaves out the name that stands for no tree. It never returns nil.
func (c *StoredCheck) DifferingTrees() []string {
	return slices.DeleteFunc(append([]string{}, c.GetDiffering()...), func(tree string) bool { return tree == "" })
}

// Checksum is a [LogCursor]'s for the entry. It is never 0.
func (e *Entry) Checksum() uint32 {
	return max(1, crc32.Update(crc32.ChecksumIEEE(binary.BigEndian.AppendUint64(nil, e.Term)), crc32.IEEETable, e.Data))
}

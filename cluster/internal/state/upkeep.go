package state

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/messages"
)

// A check is ordered through the log, so that every data node has the same moment to digest, and
// each reports through the log, so that all reach the same verdict. meta.Check is shared with
// readers, and so is replaced and never changed.

var digestsKey = []byte{spaceDigests}

func (a *applier) applyUpkeep(upkeep *messages.Upkeep) (result *messages.BatchResult, err error) {
	result = new(messages.BatchResult)
	switch step := upkeep.Step.(type) {
	case *messages.Upkeep_Check:
		err = a.beginCheck(step.Check)
		result.FirstTime = a.meta.Check.Number
	case *messages.Upkeep_Report:
		err = a.takeReport(step.Report)
	case *messages.Upkeep_BackedUp:
		a.meta.BackedUp = step.BackedUp
	}
	return result, err
}

// beginCheck keeps what the last one found, until this one has found something else.
func (a *applier) beginCheck(order *messages.CheckOrder) error {
	last := a.meta.Check
	check := &messages.StoredCheck{Number: last.GetNumber() + 1, Began: a.entry.Stamp, Urgent: order.Urgent}
	for _, member := range order.Members {
		if finding := last.FindingOf(member); finding != nil {
			check.Findings = append(check.Findings, finding)
		}
	}
	check.Differing = last.GetDiffering()
	check.Disputed = slices.DeleteFunc(slices.Clone(last.GetDisputed()), func(member uint64) bool { return !slices.Contains(order.Members, member) })
	a.meta.Check = check
	return a.batch.Delete(digestsKey)
}

func (a *applier) takeReport(report *messages.CheckReport) error {
	finding := report.Finding
	if finding.GetCheck() != a.meta.Check.GetNumber() || !a.meta.Check.Awaits(finding.GetMember()) {
		return nil
	}
	check := proto.CloneOf(a.meta.Check)
	check.Findings = slices.DeleteFunc(check.Findings, func(f *messages.CopyFinding) bool { return f.Member == finding.Member })
	own := proto.CloneOf(finding)
	own.Damage = strings.Clone(own.Damage) // It points into the entry.
	if check.Findings = append(check.Findings, own); len(check.Findings) > maxFindings {
		check.Findings = check.Findings[1:]
	}
	if a.meta.Check = check; finding.Digest == 0 {
		return nil
	}
	return a.compareCopies(check, report)
}

// compareCopies sets a report against the check's first that had digests.
func (a *applier) compareCopies(check *messages.StoredCheck, report *messages.CheckReport) error {
	var compared []uint64
	alike := true
	for _, f := range check.Findings {
		if f.Check == check.Number && f.Digest != 0 {
			compared, alike = append(compared, f.Member), alike && f.Digest == report.Finding.Digest
		}
	}
	if alike && !slices.ContainsFunc(check.Disputed, func(member uint64) bool { return !slices.Contains(compared, member) }) {
		check.Differing, check.Disputed = nil, nil
	}
	if len(compared) == 1 {
		return a.batch.SetMessage(digestsKey, report.Digests)
	} else if alike {
		return nil
	}
	first := new(messages.TreeDigests)
	_, err := a.batch.Get(digestsKey, first.UnmarshalVT)
	check.Disputed = slices.Compact(slices.Sorted(slices.Values(append(check.Disputed, compared...))))
	check.Differing = slices.Compact(slices.Sorted(slices.Values(append(check.Differing, differingTrees(first, report.Digests)...))))
	check.Differing = slices.Clone(check.Differing[:min(len(check.Differing), maxDiffering)])
	return err
}

func differingTrees(a, b *messages.TreeDigests) (names []string) {
	differences := map[string]uint64{}
	for _, t := range slices.Concat(a.GetTrees(), b.GetTrees()) {
		differences[t.Tree] ^= t.Digest
	}
	for name, difference := range differences {
		if difference != 0 {
			names = append(names, strings.Clone(name))
		}
	}
	return names
}

// OnCheck has Apply pass on the state as it is just after each order of a check, to be closed by
// take. An order that shares a call with a later change of members is missed.
func (s *State) OnCheck(take func(*Dump)) { s.onCheck = take }

func (p proposal) ordersCheck() bool {
	return slices.ContainsFunc(p.Batches, func(batch *messages.Batch) bool { return batch.Upkeep.GetCheck() != nil })
}

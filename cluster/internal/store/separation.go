package store

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// FirstValueSpace is the lowest first byte of a key whose row may be separated from it. The
// highest is the one before [FeedSpace]. Other rows soon go by the span, and Pebble, which
// weighs a deleted span by its tables alone, would be slow to free their values.
const FirstValueSpace byte = 0x10

const (
	// A smaller value is cheaper to move with its key than to refer to.
	minSeparatedBytes = 128
	// maxValueFiles bounds how many files the values of neighbouring keys are spread over.
	// Beyond it they are written anew, in order.
	maxValueFiles = 100
	// maxDeadShare of the separated values may be dead before their files are rewritten.
	maxDeadShare = 0.2
)

// separation decides when values leave their keys for files of their own.
//
// Left to itself, Pebble does that at each flush. The values of scattered keys then lie in
// as many files as there have been flushes, and a scan reads a block for nearly every key.
// So a flush keeps its values, and the compaction that merges many flushes separates them.
// Later compactions move only the keys.
//
// Pebble does not say which job it wants a policy for, but it asks just after it has announced
// the job. If two begin at once, one may get the other's policy, which costs only time.
type separation struct {
	// all is [Options.SeparateAll].
	all    bool
	latest atomic.Int32
}

// The kinds of job.
const (
	jobMovesKeys int32 = iota
	jobSeparates
	jobFlushes
)

func (s *separation) beginFlush(pebble.FlushInfo) { s.latest.Store(jobFlushes) }

// beginCompaction looks for a table that holds its own values. That is one from a flush, from
// a dump, or from format 1.
func (s *separation) beginCompaction(info pebble.CompactionInfo) {
	job := jobMovesKeys
	for _, level := range info.Input {
		if slices.ContainsFunc(level.Tables, func(table pebble.TableInfo) bool { return len(table.GetBlobReferenceFiles()) == 0 }) {
			job = jobSeparates
		}
	}
	s.latest.Store(job)
}

func (s *separation) policy() pebble.ValueSeparationPolicy {
	policy := pebble.ValueSeparationPolicy{Enabled: true, MinimumSize: minSeparatedBytes, MaxBlobReferenceDepth: maxValueFiles, TargetGarbageRatio: maxDeadShare}
	switch job := s.latest.Load(); {
	case s.all:
		policy.MinimumSize = 1
	case job == jobFlushes:
		policy.MinimumSize = math.MaxInt
	case job == jobSeparates:
		policy.MaxBlobReferenceDepth = 0
	}
	return policy
}

func (s *separation) spanPolicy(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	together := pebble.SpanPolicy{ValueStoragePolicy: pebble.ValueStorageLowReadLatency}
	switch {
	case s.all:
		return policy, nil, nil
	case start[0] < FirstValueSpace:
		return together, []byte{FirstValueSpace}, nil
	case start[0] < FeedSpace:
		return policy, []byte{FeedSpace}, nil
	}
	return together, nil, nil
}

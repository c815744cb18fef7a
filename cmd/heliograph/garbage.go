package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	maxGarbageBytes = 48 << 20
	// A heap may always grow by minGCPercent, so that a large one is not collected without pause.
	// A small one may grow by maxGCPercent, since each collection also shrinks stacks that must then grow again.
	minGCPercent, usualGCPercent, maxGCPercent = 20, 100, 400
)

// limitGarbage keeps Go's collector from doubling a large heap, and from hurrying over a small one, unless the operator has tuned it.
// A fixed limit on memory would not do: a node that needed more would spend its time collecting.
func limitGarbage() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		retuneCollector(usualGCPercent)
	}
}

// retuneCollector runs again after each collection.
func retuneCollector(percent int) {
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(inUse)
	if wanted := gcPercentFor(inUse[0].Value.Uint64() + inUse[1].Value.Uint64()); wanted != percent {
		debug.SetGCPercent(wanted)
		percent = wanted
	}
	runtime.AddCleanup(new(*int), retuneCollector, percent)
}

func gcPercentFor(inUseBytes uint64) int {
	return int(min(maxGCPercent, max(minGCPercent, 100*maxGarbageBytes/max(1, inUseBytes))))
}

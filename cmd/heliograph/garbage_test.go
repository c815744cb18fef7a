package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestALargeHeapIsNotLeftToDouble(t *testing.T) {
	awaitPercent := func(holds func(percent uint64) bool) {
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for began := time.Now(); time.Since(began) < time.Minute; runtime.GC() {
			if metrics.Read(percent); holds(percent[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("the heap may grow by %d%%", percent[0].Value.Uint64())
	}
	retuneCollector(usualGCPercent)
	large := make([]byte, 10*maxGarbageBytes)
	awaitPercent(func(percent uint64) bool { return percent == minGCPercent })
	runtime.KeepAlive(large)
	awaitPercent(func(percent uint64) bool { return percent > minGCPercent })
}

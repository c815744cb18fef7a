package main

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestALargeHeapIsNotLeftToDouble(t *testing.T) {
	awaitPercent := func(holds func(percent uint64) bool) {
		for percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}; ; runtime.GC() {
			if metrics.Read(percent); holds(percent[0].Value.Uint64()) {
				return
			}
		}
	}
	retuneCollector(usualGCPercent)
	large := make([]byte, 10*maxGarbageBytes)
	awaitPercent(func(percent uint64) bool { return percent == minGCPercent })
	runtime.KeepAlive(large)
	awaitPercent(func(percent uint64) bool { return percent > minGCPercent })
}

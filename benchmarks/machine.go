package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/workload"
)

func describeMachine(dir string) (string, error) {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	model := runtime.GOARCH
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); found != nil {
		model = string(found[1])
	}
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return "", err
	}
	var kernel unix.Utsname
	if err := unix.Uname(&kernel); err != nil {
		return "", err
	}
	sync, err := syncTime(dir)
	return fmt.Sprintf("%d cores of %s, %.0f GiB, Linux %s, %s; appending and syncing %d bytes takes %.2f ms.",
		runtime.NumCPU(), model, float64(system.Totalram)*float64(system.Unit)/(1<<30),
		unix.ByteSliceToString(kernel.Release[:]), runtime.Version(), valueBytes, millis(sync)), err
}

// syncTime says more about a disk than its name does.
func syncTime(dir string) (time.Duration, error) {
	file, err := os.CreateTemp(dir, "sync-")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	times := make([]time.Duration, 51)
	for i := range times {
		began := time.Now()
		if _, err := file.Write(make([]byte, valueBytes)); err != nil {
			return 0, err
		}
		if err := unix.Fdatasync(int(file.Fd())); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	return workload.Latencies(times).P50, nil
}

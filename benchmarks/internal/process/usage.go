package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// CPU is the processor time that the server has used since it was last started.
func (p *Process) CPU() (time.Duration, error) {
	// This is the clock that clock_getcpuclockid(3) names. /proc counts only in steps of 10 ms.
	return readClock(int32(^p.running.Process.Pid<<3 | 2))
}

// OwnCPU is the processor time that this program has used.
func OwnCPU() (time.Duration, error) { return readClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

// StolenCPU is the time that a hypervisor has kept from this machine's cores, in all.
func StolenCPU() (time.Duration, error) {
	const tick = 10 * time.Millisecond
	stat, err := os.ReadFile("/proc/stat")
	if err != nil {
		return 0, err
	}
	var other, ticks int64
	_, err = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &other, &other, &other, &other, &other, &other, &other, &ticks)
	return time.Duration(ticks) * tick, err
}

func readClock(id int32) (time.Duration, error) {
	var now unix.Timespec
	if err := unix.ClockGettime(id, &now); err != nil {
		return 0, fmt.Errorf("read a process's CPU time: %w", err)
	}
	return time.Duration(now.Nano()), nil
}

// PeakMemoryBytes is the most resident memory that the server has had since it was last started.
func (p *Process) PeakMemoryBytes() (uint64, error) { return p.memoryBytes("VmHWM:") }

// OwnMemoryBytes is the server's resident memory now, less the pages of files such as its executable.
func (p *Process) OwnMemoryBytes() (uint64, error) { return p.memoryBytes("RssAnon:") }

func (p *Process) memoryBytes(field string) (uint64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.running.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kibibytes uint64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("read the memory of %s: %w", p.Name, err)
	}
	return kibibytes << 10, nil
}

// DiskBytes is the space that a directory takes, with what its files have only reserved.
func DiskBytes(dir string) (total uint64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // A running server deletes files.
			return nil
		}
		if err == nil {
			total += uint64(info.Sys().(*syscall.Stat_t).Blocks) * 512
		}
		return err
	})
	return total, err
}

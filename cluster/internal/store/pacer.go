package store

import (
	"bufio"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// fewCores is how many a flush and its compactions can keep busy.
	fewCores = 4
	// Work that has fallen behind pauses less often. It never stops pausing: two nodes in
	// one process would then keep writes from both of two cores, for seconds.
	workAtOnce, workAtOnceBehind = time.Millisecond, 4 * time.Millisecond
	workPause                    = 500 * time.Microsecond
	// Work is behind when L0 has this many times the flushes that make a compaction due.
	laggingFill = 1.5
	// writesAreOverAfter so long without one.
	writesAreOverAfter = 20 * time.Millisecond

	// Pebble's own buffer has 4 KiB.
	writeBufferBytes = 64 << 10
)

func hasFewCores() bool { return runtime.GOMAXPROCS(0) <= fewCores }

// compactionsAtOnce leaves one of few cores to the callers.
func compactionsAtOnce() (usually, whenBehind int) {
	if hasFewCores() {
		return 1, 1
	}
	return 1, 2
}

// pacer makes flushes and compactions leave gaps for writes. Go looks at the network only when
// a core is idle, or every 10 ms, so on few cores they would add 10 ms to each hop of a write.
type pacer struct {
	began time.Time
	// wrote and paused are when those last happened, as times since began.
	wrote, paused atomic.Int64
	behind        atomic.Bool
}

func (p *pacer) noteWrite() { p.wrote.Store(int64(time.Since(p.began))) }

// noteDepth goes by how deep L0 is at any one key. Its count of sublevels can be far more.
func (p *pacer) noteDepth(metrics *pebble.Metrics) {
	p.behind.Store(metrics.Levels[0].FillFactor > laggingFill)
}

func (p *pacer) pauseIfDue() {
	work := workAtOnce
	if p.behind.Load() {
		work = workAtOnceBehind
	}
	now, paused := time.Since(p.began), p.paused.Load()
	due := now >= time.Duration(paused)+workPause+work && now < time.Duration(p.wrote.Load())+writesAreOverAfter
	if due && hasFewCores() && p.paused.CompareAndSwap(paused, int64(now)) {
		time.Sleep(workPause)
		p.paused.Store(int64(time.Since(p.began) - workPause))
	}
}

// pacedFile is a file that a flush or a compaction writes.
type pacedFile struct {
	vfs.File
	pacer  *pacer
	buffer *bufio.Writer
}

func (p *pacer) pace(file vfs.File) *pacedFile {
	return &pacedFile{file, p, bufio.NewWriterSize(file, writeBufferBytes)}
}

func (f *pacedFile) Write(data []byte) (int, error) {
	f.pacer.pauseIfDue()
	return f.buffer.Write(data)
}

func (f *pacedFile) Sync() error { return errors.Join(f.buffer.Flush(), f.File.Sync()) }

func (f *pacedFile) SyncData() error { return errors.Join(f.buffer.Flush(), f.File.SyncData()) }

func (f *pacedFile) Close() error { return errors.Join(f.buffer.Flush(), f.File.Close()) }

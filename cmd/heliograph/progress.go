package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
)

// progress is one line on standard error that rewrites itself, on a terminal only.
type progress struct {
	enabled, visible bool
	updated          time.Time
}

func newProgress() *progress { return &progress{enabled: isTerminal(os.Stderr)} }

const eraseLine = "\r\x1b[K"

func (p *progress) show(format string, args ...any) {
	if p.enabled && time.Since(p.updated) > 200*time.Millisecond {
		fmt.Fprintf(os.Stderr, eraseLine+format, args...)
		p.visible, p.updated = true, time.Now()
	}
}

func (p *progress) clear() {
	if p.visible {
		fmt.Fprint(os.Stderr, eraseLine)
		p.visible = false
	}
}

// countedFile prints as how much of a file has been read.
type countedFile struct {
	file *os.File
	// size is 0 for a pipe.
	size int64
	read atomic.Int64
}

func countReads(file *os.File) *countedFile {
	counted := &countedFile{file: file}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		counted.size = info.Size()
	}
	return counted
}

func (f *countedFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	f.read.Add(int64(n))
	return n, err
}

func (f *countedFile) String() string {
	if f.size == 0 {
		return humanize.IBytes(uint64(f.read.Load()))
	}
	return fmt.Sprintf("%d%% of %s", 100*f.read.Load()/f.size, humanize.IBytes(uint64(f.size)))
}

// writerFunc is told of what passes through a tee.
type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

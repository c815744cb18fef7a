package trust

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	rereadInterval = 250 * time.Millisecond
	maxFileBytes   = 1 << 20
)

// source is a value that is either fixed or follows some files.
type source[T any] struct {
	value atomic.Pointer[T]

	what   string
	paths  []string
	parse  func(contents [][]byte) (*T, error)
	logger *slog.Logger

	mu       sync.Mutex
	readAt   time.Time
	contents [][]byte
	// complaint is why the last reading failed, or nil.
	complaint atomic.Pointer[string]
}

func fixed[T any](value *T) *source[T] {
	s := &source[T]{}
	s.value.Store(value)
	return s
}

func follow[T any](what string, paths []string, files *Files, parse func([][]byte) (*T, error)) (*source[T], error) {
	s := &source[T]{what: what, paths: paths, parse: parse, logger: files.logger}
	if _, err := s.load(); err != nil {
		return nil, err
	}
	files.followed = append(files.followed, s)
	return s, nil
}

// current returns the value in force. Only the caller that happens to read the
// files waits for the disk.
func (s *source[T]) current() *T {
	if len(s.paths) > 0 && s.mu.TryLock() {
		if time.Since(s.readAt) >= rereadInterval {
			s.reload()
		}
		s.mu.Unlock()
	}
	return s.value.Load()
}

func (s *source[T]) check(now bool) error {
	if now {
		s.mu.Lock()
		s.reload()
		s.mu.Unlock()
	}
	s.current()
	if complaint := s.complaint.Load(); complaint != nil {
		return fmt.Errorf("the %s failed to reload, so all that it held before is still in force, even what has been removed: mend it (%s)", s.what, *complaint)
	}
	return nil
}

func (s *source[T]) reload() {
	changed, err := s.load()
	if err != nil {
		if last := s.complaint.Swap(new(err.Error())); last == nil || *last != err.Error() {
			s.logger.Warn("keeping the previous "+s.what, "error", err)
		}
		return
	}
	if mended := s.complaint.Swap(nil) != nil; changed || mended {
		s.logger.Info("reloaded the "+s.what, "path", s.paths[0])
	}
}

// load compares contents, because a size and a time can both survive an edit.
func (s *source[T]) load() (changed bool, err error) {
	s.readAt = time.Now()
	contents := make([][]byte, len(s.paths))
	for i, path := range s.paths {
		if contents[i], err = readFile(path); err != nil {
			return false, fmt.Errorf("read the %s: %w", s.what, err)
		}
	}
	if slices.EqualFunc(contents, s.contents, bytes.Equal) {
		return false, nil
	}
	value, err := s.parse(contents)
	if err != nil {
		return false, err
	}
	s.contents = contents
	s.value.Store(value)
	return true, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%q is larger than 1 MiB: is it the right file?", path)
	}
	return content, err
}

// lines yields each line that says something, trimmed, with its number.
func lines(content []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(strings.TrimPrefix(string(content), "\uFEFF")) {
			number++
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(number, line) {
				return
			}
		}
	}
}

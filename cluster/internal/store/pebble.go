package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/descriptors"
	"github.com/heliograph-kv/heliograph/cluster/internal/wake"
)

const (
	// Each format of the directory pins one of Pebble's, so that a newer Pebble does not
	// shut an older release out. The first checksums a table's footer, and the second
	// keeps large values in files of their own.
	pebbleFormat1 = pebble.FormatTableFormatV6
	pebbleFormat2 = pebble.FormatValueSeparation

	// L0 is compacted when it has so many sublevels, each from one flush, and writes stop at
	// the last figure. The more flushes are merged at once, the fewer files a scan reads values
	// from. The filters keep reads of a deep L0 cheap.
	compactedSublevels, maxSublevels = 12, 48

	minCacheBytes    = 1 << 20
	maxMemTableBytes = 64 << 20
	// A memtable takes at most one part in so many of the disk, so that L0 fits it twice over.
	piecesPerDisk = 64
	// retryPause slows Pebble, which retries failed background work at once.
	retryPause = 20 * time.Millisecond
)

func (s *Store) pebbleOptions(cacheBytes int64, values *separation) *pebble.Options {
	cacheBytes = max(cacheBytes, minCacheBytes)
	fs := &pebbleFS{FS: s.fs, halt: s.halt, feedFiles: s.feedFiles, pacer: &s.pacer, roomForCompaction: s.roomForCompaction}
	pieceBytes := s.largestPiece()
	memTableBytes := min(cacheBytes/4, pieceBytes)
	options := &pebble.Options{
		FS:                 fs,
		FormatMajorVersion: pebbleFormat1,
		MaxOpenFiles:       descriptors.Tables(),
		DisableWAL:         true,
		// Pebble charges memtables to the cache, so this bounds both.
		CacheSize:                   cacheBytes,
		MemTableSize:                uint64(memTableBytes),
		MemTableStopWritesThreshold: 3,
		// Pebble counts each sublevel twice for this.
		L0CompactionThreshold: 2 * compactedSublevels,
		L0StopWritesThreshold: maxSublevels,
		// Each compaction of L0 rewrites the level below, values and all, so that is kept small.
		LBaseMaxBytes:              3 * memTableBytes,
		CompactionConcurrencyRange: compactionsAtOnce,
		Logger:                     pebbleLogger{s},
		EventListener: &pebble.EventListener{
			BackgroundError: s.backgroundError,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { _ = s.fail(info.Details) },
			FlushBegin:      values.beginFlush,
			CompactionBegin: values.beginCompaction,
			FlushEnd:        func(pebble.FlushInfo) { wake.Signal(s.flushEnded) },
			// This is Pebble's only word of a rewrite that failed.
			BlobFileRewriteEnd: func(info pebble.BlobFileRewriteInfo) {
				if info.Err != nil && !errors.Is(info.Err, pebble.ErrCancelledCompaction) {
					s.backgroundError(info.Err)
				}
			},
		},
	}
	options.TargetFileSizes[0] = min(8<<20, pieceBytes)
	options.Levels[0].BlockSize = 16 << 10
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	// Such an ingestion is only as durable as Pebble's own log, which is off.
	options.Experimental.DisableIngestAsFlushable = func() bool { return true }
	options.Experimental.ValueSeparationPolicy = values.policy
	options.Experimental.SpanPolicyFunc = values.spanPolicy
	options.EnsureDefaults()
	return options
}

// largestPiece bounds a memtable and a table.
func (s *Store) largestPiece() int64 {
	// The store's own directory may not exist yet.
	disk, err := s.fs.GetDiskUsage(s.fs.PathDir(s.dir))
	if err != nil {
		return maxMemTableBytes
	}
	return int64(min(maxMemTableBytes, max(minCacheBytes, disk.TotalBytes/piecesPerDisk)))
}

// openPebble is pebble.Open, but names the damage that Pebble leaves unmarked.
func openPebble(dir string, options *pebble.Options) (*pebble.DB, error) {
	db, err := pebble.Open(dir, options)
	if err != nil && (errors.Is(err, pebble.ErrDBDoesNotExist) || strings.Contains(err.Error(), "object size mismatch")) {
		return nil, fmt.Errorf("%w: %w", datadir.ErrCorrupt, err)
	}
	return db, err
}

// removeOptionsFiles removes Pebble's notes of its last settings. They have no
// checksum and tell us nothing, yet a damaged one would keep a sound state shut.
func removeOptionsFiles(fs vfs.FS, dir string) error {
	names, err := fs.List(dir)
	for _, name := range names {
		if isOptionsFile(name) {
			err = errors.Join(err, fs.Remove(fs.PathJoin(dir, name)))
		}
	}
	return err
}

func isOptionsFile(name string) bool { return strings.HasPrefix(name, "OPTIONS-") }

// withoutOptionsFiles hides them from a reader, which may not remove them.
type withoutOptionsFiles struct{ vfs.FS }

func (f withoutOptionsFiles) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	return slices.DeleteFunc(names, isOptionsFile), err
}

// halt fails the store and parks the calling goroutine, where Pebble would
// otherwise end the process, which is not ours, or go on from a broken state.
func (s *Store) halt(err error) {
	_ = s.fail(err)
	s.wedge()
	select {}
}

func (s *Store) backgroundError(err error) {
	if errors.Is(err, errNoRoom) {
		return
	}
	_ = s.fail(err)
	if s.abandoned.Load() {
		select {} // The only way to end the retries of a Pebble that cannot be closed.
	}
	time.Sleep(retryPause)
}

// pebbleLogger is a pebble.Logger.
type pebbleLogger struct{ store *Store }

func (l pebbleLogger) Infof(format string, args ...any) { l.log(slog.LevelDebug, format, args) }

func (l pebbleLogger) Errorf(format string, args ...any) { l.log(slog.LevelWarn, format, args) }

func (l pebbleLogger) Fatalf(format string, args ...any) { l.store.halt(fatalError(format, args)) }

func (l pebbleLogger) log(level slog.Level, format string, args []any) {
	if ctx := context.Background(); l.store.logger.Enabled(ctx, level) {
		l.store.logger.Log(ctx, level, "Pebble", "detail", fmt.Sprintf(format, args...))
	}
}

// fatalError keeps the cause, where there is one, for errors.Is.
func fatalError(format string, args []any) error {
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			return fmt.Errorf("the database (Pebble) gave up: %w", cause)
		}
	}
	return fmt.Errorf("the database (Pebble) gave up: %s", fmt.Sprintf(format, args...))
}

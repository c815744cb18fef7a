package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

// Options says where a store lives and what it may use.
type Options struct {
	FS  vfs.FS
	Dir string
	// CacheBytes is the memory for the block cache and the memtables together.
	// It is raised to 1 MiB if it is less.
	CacheBytes int64
	// PinBytes bounds the files that only snapshots and dumps still need. The default, 0, is a
	// quarter more than the state had when the oldest began, and at least 256 MiB.
	PinBytes int64
	// SeparateAll puts every row in a file apart from its key, at once. It is for tests,
	// whose rows are few and small.
	SeparateAll bool
	// Logger, if set, gets Pebble's messages.
	Logger *slog.Logger
	// Failed, if set, gets the first disk error or corruption (datadir.ErrCorrupt)
	// after Open has succeeded. It may be called on any goroutine, and must
	// neither block nor call the store.
	Failed func(error)
}

// Store is an open set of rows. Write, Install and Rebase belong to one goroutine; the
// other methods are safe on any.
type Store struct {
	fs      *revocableFS
	dir     string
	logger  *slog.Logger
	options *pebble.Options

	feedFiles    *feedFiles
	feedWriter   feedWriter
	pacer        pacer
	keeper       keeper
	pins         pins
	space        atomic.Pointer[Space]
	spaceChanged chan struct{}
	// stopKeeper waits for it, and for watchSpace, to end.
	stopKeeper func()

	// jobs are for the goroutine that writes.
	jobs       chan func() error
	results    chan error
	writerDone <-chan struct{}

	// dbMu is held to use db, and exclusively to close it.
	dbMu     sync.RWMutex
	db       *pebble.DB
	meta     atomic.Pointer[messages.StateMeta]
	onLoad   func(Reader, *messages.StateMeta) error
	stagings atomic.Uint64
	// commitMu is held to change the rows and meta, and shared to read both as one.
	commitMu sync.RWMutex
	// replaceMu is held, before commitMu, to replace the rows, and shared by each view. A
	// reader could otherwise find the old rows gone and the new not there yet.
	replaceMu sync.RWMutex
	gaps      gaps

	durableMu  sync.Mutex // Guards floor, and keeps an older reading from replacing a newer.
	floor      *floor
	durable    atomic.Uint64
	syncWanted chan struct{}
	flushEnded chan struct{}
	syncerDone <-chan struct{}

	failureMu sync.Mutex
	report    func(error)
	failure   error // Set once, before failed is closed.
	failed    chan struct{}
	// wedged is closed when Pebble has stopped for good, perhaps with its lock held.
	wedged    chan struct{}
	wedge     func()
	abandoned atomic.Bool
	// unused is set by Close, once all calls to Pebble have returned.
	unused atomic.Bool

	// closeGrace is how long Close waits for a Pebble that has failed.
	closeGrace time.Duration
	closeOnce  sync.Once
	closing    chan struct{}
}

// Open opens the rows in a directory, or makes an empty one. Damage is reported
// as datadir.ErrCorrupt.
//
// Open, Install and Rebase each call onLoad before they return, so that the caller
// can fill its caches from the rows. An error from it is a failure of the store.
func Open(options Options, onLoad func(Reader, *messages.StateMeta) error) (*Store, error) {
	s := newStore(options, onLoad)
	err := s.useOrGiveUp(s.open)
	if err == nil {
		err = s.reportTo(options.Failed)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	s.syncerDone, s.writerDone = s.detach(s.syncOnDemand), s.detach(s.doJobs)
	ctx, cancel := context.WithCancel(context.Background())
	keeperDone, watchDone := s.detach(func() { s.keeper.run(ctx) }), s.detach(func() { s.watchSpace(ctx) })
	s.stopKeeper = func() {
		cancel()
		<-keeperDone
		<-watchDone
	}
	return s, nil
}

func newStore(options Options, onLoad func(Reader, *messages.StateMeta) error) *Store {
	s := &Store{
		fs:           &revocableFS{FS: options.FS},
		dir:          options.Dir,
		onLoad:       onLoad,
		pacer:        pacer{began: time.Now()},
		logger:       cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		pins:         pins{boundBytes: uint64(options.PinBytes), open: make(map[*Snapshot]pin)},
		spaceChanged: make(chan struct{}, 1),
		jobs:         make(chan func() error),
		results:      make(chan error, 1),
		syncWanted:   make(chan struct{}, 1),
		flushEnded:   make(chan struct{}, 1),
		failed:       make(chan struct{}),
		wedged:       make(chan struct{}),
		closeGrace:   2 * time.Second,
		closing:      make(chan struct{}),
	}
	s.keeper = keeper{store: s, changed: make(chan struct{}, 1)}
	s.space.Store(new(Space))
	s.wedge = sync.OnceFunc(func() { close(s.wedged) })
	s.feedFiles = &feedFiles{fs: s.fs, dir: s.dir, syncDue: make(chan struct{}, 1), files: make(map[uint64]*feedFile)}
	s.feedWriter = feedWriter{files: s.feedFiles, minBytes: minFiledBytes}
	if options.SeparateAll {
		s.feedWriter.minBytes = 1
	}
	s.options = s.pebbleOptions(options.CacheBytes, &separation{all: options.SeparateAll})
	return s
}

func (s *Store) open() (err error) {
	if err := datadir.MakeDir(s.fs, s.dir); err != nil {
		return err
	}
	if err := removeOptionsFiles(s.fs, s.dir); err != nil {
		return err
	}
	if s.floor, err = openFloor(s.dir, s.options); err != nil {
		return err
	}
	if s.db, err = openPebble(s.dir, s.options); err != nil {
		return err
	}
	if err := s.fs.RemoveAll(s.stagingDir()); err != nil {
		return err
	}
	if err := s.feedFiles.open(); err != nil {
		return err
	}
	return s.load()
}

// load reads what is kept in memory, once all the rows are on disk.
func (s *Store) load() error {
	meta, err := readMeta(s.db, false)
	if err != nil {
		return err
	}
	if err := s.onLoad(Reader{db: s.db}, meta); err != nil {
		return err
	}
	if err := s.feedFiles.keepOnly(meta.FeedGeneration, meta.FeedGeneration+uint64(len(meta.FeedSizes))); err != nil {
		return err
	}
	s.meta.Store(meta)
	return s.suspendFloor(false)
}

// Meta describes the state as of the last Write, Install or Rebase. The caller
// must not change it.
func (s *Store) Meta() *messages.StateMeta { return s.meta.Load() }

// Close flushes the state, unless the store has failed, and ends all snapshots and
// dumps. It returns an error only for a failure that happens while it runs.
// Closing again does nothing.
func (s *Store) Close() (err error) {
	s.closeOnce.Do(func() {
		failedBefore := isClosed(s.failed)
		close(s.closing)
		s.awaitShutdown(s.detach(s.shutDown))
		s.fs.revoke()
		if !failedBefore && isClosed(s.failed) {
			err = s.failure
		}
	})
	return err
}

// awaitShutdown gives up on a Pebble that has failed and cannot be closed, which leaks it.
func (s *Store) awaitShutdown(done <-chan struct{}) {
	select {
	case <-done:
		return
	case <-s.failed:
	}
	endsWithin := func(grace time.Duration) bool {
		select {
		case <-done:
			return true
		case <-s.wedged:
		case <-time.After(grace):
		}
		return false
	}
	// A write can be stalled for ever behind a flush that cannot succeed. With no caller
	// left, Pebble only waits for the compactions that it has begun, which is worth longer.
	const compactionGraces = 15
	if !endsWithin(s.closeGrace) && (!s.unused.Load() || !endsWithin(compactionGraces*s.closeGrace)) {
		s.abandoned.Store(true)
	}
}

func (s *Store) shutDown() {
	if s.syncerDone != nil {
		s.stopKeeper()
		<-s.syncerDone
		<-s.writerDone
	}
	s.dbMu.Lock()
	defer s.dbMu.Unlock()
	s.unused.Store(true)
	if s.floor != nil {
		defer s.floor.marker.Close()
	}
	if s.db == nil {
		return
	}
	var err error
	for snapshot := range s.pins.open {
		err = errors.Join(err, snapshot.source.Close())
	}
	if !isClosed(s.failed) {
		_ = s.fail(s.flush())
	}
	_ = s.fail(errors.Join(err, s.db.Close(), s.feedFiles.close()))
}

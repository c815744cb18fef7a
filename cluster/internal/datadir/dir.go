package datadir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/actors/rules"
	"github.com/heliograph-kv/heliograph/messages"
)

// ErrCorrupt marks stored bytes that are not what was written.
var ErrCorrupt = rules.ErrCorrupt

var errClosed = errors.New("the data directory is closed")

const (
	lockFile         = "LOCK"
	identityFile     = "identity.json"
	nextIdentityFile = "identity.next"
	draftFile        = "identity.draft"
	logDir           = "log"
	stateDir         = "state"
	scratchDir       = "restoring"
	setAsideDir      = "set-aside"

	defaultName      = "n0"
	startEmptyAdvice = "move the directory away and start the node empty, so that its site seeds it"
)

// Dir is a locked data directory. Its methods are safe for concurrent use.
type Dir struct {
	fs       vfs.FS
	path     string
	identity atomic.Pointer[messages.Identity]

	mu   sync.Mutex // Held while the directory changes.
	lock io.Closer  // Nil once closed.
}

// Open locks the directory at path, making it first if it is missing or empty.
// An empty name stands for the stored one, or "n0" in a new directory. A
// directory that is refused is left as it was. A new one is stamped with maxLevel.
func Open(fs vfs.FS, path, name string, witness bool, maxLevel uint32) (*Dir, error) {
	return open(fs, path, func(found *messages.Identity) (*messages.Identity, error) {
		switch {
		case found == nil:
			return newIdentity(cmp.Or(name, defaultName), witness, maxLevel, nil), nil
		case found.Witness && !witness:
			return nil, errors.New("it is a witness's and holds no data; start the node as a witness, or give it an empty directory")
		case !found.Witness && witness:
			return nil, errors.New("it is a data node's; give a witness an empty directory")
		case name != "" && name != found.Name:
			return nil, fmt.Errorf("it belongs to node %q, not %q; use that name, or another directory", found.Name, name)
		case found.Membership == nil && found.FormatVersion > maxLevel:
			// Other founders may have counted on the old id for the higher level.
			return newIdentity(found.Name, witness, maxLevel, nil), nil
		}
		return found, nil
	})
}

// OpenExisting locks a directory that a node has used, whatever its name and kind.
func OpenExisting(fs vfs.FS, path string) (*Dir, error) {
	return open(fs, path, func(found *messages.Identity) (*messages.Identity, error) {
		if found == nil {
			return nil, errors.New("no node has used it; check the path")
		}
		return found, nil
	})
}

// chooser takes a directory's identity, nil if it has none, and returns the one
// to run under or the reason to refuse.
type chooser func(found *messages.Identity) (*messages.Identity, error)

func open(fs vfs.FS, path string, choose chooser) (*Dir, error) {
	d := &Dir{fs: fs, path: path}
	if err := d.claim(choose); err != nil {
		_ = d.Close()
		return nil, fmt.Errorf("data directory %q: %w", path, err)
	}
	return d, nil
}

func (d *Dir) claim(choose chooser) error {
	// Locking makes a file, so look once before it, and once more after.
	found, err := d.inspect()
	if err != nil {
		return err
	}
	if _, err := choose(found); err != nil {
		return err
	}
	if err := MakeDir(d.fs, d.path); err != nil {
		return err
	}
	if err := d.acquireLock(); err != nil {
		return err
	}
	if err := d.finishSetAside(); err != nil {
		return err
	}
	if found, err = d.inspect(); err != nil {
		return err
	}
	identity, err := choose(found)
	if err != nil {
		return err
	}
	d.identity.Store(identity)
	if identity != found {
		return writeIdentity(d.fs, d.path, identityFile, identity)
	}
	// The last process may have died between a rename and its sync.
	return SyncDir(d.fs, d.path)
}

// inspect returns the stored identity, or nil if the directory is missing or empty.
func (d *Dir) inspect() (*messages.Identity, error) {
	names, err := d.fs.List(d.path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if slices.Contains(names, identityFile) {
		return readIdentity(d.fs, d.path, identityFile)
	}
	if slices.Contains(names, lockFile) && slices.Contains(names, logDir) {
		return nil, fmt.Errorf("%w: %s is missing; %s", ErrCorrupt, identityFile, startEmptyAdvice)
	}
	slices.Sort(names)
	for _, name := range names {
		if name != lockFile && name != draftFile && name != "lost+found" {
			return nil, fmt.Errorf("it holds %q and is not a Heliograph node's; choose an empty directory", name)
		}
	}
	return nil, nil
}

func (d *Dir) acquireLock() (err error) {
	path := d.path
	if vfs.Root(d.fs) == vfs.Default {
		// Within one process the lock goes by name, so all spellings must agree.
		if path, err = filepath.Abs(path); err != nil {
			return err
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	lock, err := d.fs.Lock(d.fs.PathJoin(path, lockFile))
	if _, cannotCreate := errors.AsType[*os.PathError](err); cannotCreate {
		return err
	}
	if err != nil {
		return fmt.Errorf("it is locked by a running node; stop that one, or choose another directory (%w)", err)
	}
	d.lock = lock
	return nil
}

// Identity returns the directory's label, which the caller must not change. It
// never waits for the disk.
func (d *Dir) Identity() *messages.Identity { return d.identity.Load() }

// LogPath is where the log belongs.
func (d *Dir) LogPath() string { return d.fs.PathJoin(d.path, logDir) }

// StatePath is where the state belongs.
func (d *Dir) StatePath() string { return d.fs.PathJoin(d.path, stateDir) }

// ScratchPath is where an archive is replayed.
func (d *Dir) ScratchPath() string { return d.fs.PathJoin(d.path, scratchDir) }

// CheckFilled reports a member's directory that lacks its log or its state as damaged.
func (d *Dir) CheckFilled() error {
	for _, path := range []string{d.LogPath(), d.StatePath()} {
		if _, err := d.fs.Stat(path); errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%w: %s is missing", ErrCorrupt, path)
		}
	}
	return nil
}

// CheckOwner refuses a directory that another user runs a node on. That user could not
// open the files that this process would make.
func (d *Dir) CheckOwner() error {
	info, err := d.fs.Stat(d.fs.PathJoin(d.path, identityFile))
	if err != nil {
		return err
	}
	if owner, known := ownerOf(info); known && owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to user %d, so nothing was changed; run this as that user", d.path, owner)
	}
	return nil
}

// Relabel replaces the label, atomically and durably. The caller must not change it
// afterwards.
func (d *Dir) Relabel(identity *messages.Identity) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return errClosed
	}
	if err := writeIdentity(d.fs, d.path, identityFile, identity); err != nil {
		return fmt.Errorf("store the label of %q: %w", d.path, err)
	}
	d.identity.Store(identity)
	return nil
}

// Close releases the lock. Closing again does nothing.
func (d *Dir) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	lock := d.lock
	if lock == nil {
		return nil
	}
	d.lock = nil
	return lock.Close()
}

package datadir

import (
	"errors"
	"fmt"
	"os"

	"github.com/heliograph-kv/heliograph/messages"
)

// SetAside moves the log, the state and the identity into a subfolder, in place
// of any that were set aside before, and gives the directory a new id. The name,
// kind and roster stay. The log and the state must be closed. After an error,
// only Close may be called.
func (d *Dir) SetAside() (where string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lock == nil {
		return "", errClosed
	}
	where = d.fs.PathJoin(d.path, setAsideDir)
	if err := d.setAside(where); err != nil {
		return "", fmt.Errorf("set the data in %q aside: %w", d.path, err)
	}
	return where, nil
}

func (d *Dir) setAside(where string) error {
	old := d.Identity()
	if err := d.fs.RemoveAll(where); err != nil {
		return err
	}
	if err := MakeDir(d.fs, where); err != nil {
		return err
	}
	if err := writeIdentity(d.fs, where, identityFile, old); err != nil {
		return err
	}
	next := newIdentity(old.Name, old.Witness, messages.Level(old.Membership.GetLevel()), old.Membership)
	if err := writeIdentity(d.fs, d.path, nextIdentityFile, next); err != nil {
		return err
	}
	if err := d.finishSetAside(); err != nil {
		return err
	}
	d.identity.Store(next)
	return nil
}

// finishSetAside carries out the move that a next identity stands for, if there
// is one. Each step may be repeated.
func (d *Dir) finishSetAside() error {
	next := d.fs.PathJoin(d.path, nextIdentityFile)
	if _, err := d.fs.Stat(next); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	where := d.fs.PathJoin(d.path, setAsideDir)
	if err := MakeDir(d.fs, where); err != nil {
		return err
	}
	// The decision must be on disk before anything moves.
	if err := SyncDir(d.fs, d.path); err != nil {
		return err
	}
	for _, name := range []string{logDir, stateDir} {
		err := d.fs.Rename(d.fs.PathJoin(d.path, name), d.fs.PathJoin(where, name))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	// The old log must be gone for good before the new id can be seen.
	if err := errors.Join(SyncDir(d.fs, where), SyncDir(d.fs, d.path)); err != nil {
		return err
	}
	if err := d.fs.Rename(next, d.fs.PathJoin(d.path, identityFile)); err != nil {
		return err
	}
	return SyncDir(d.fs, d.path)
}

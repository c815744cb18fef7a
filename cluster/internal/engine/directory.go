package engine

import (
	"context"
	"errors"

	"github.com/heliograph-kv/heliograph/actors"
	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/watch"
)

// directory is the node's data directory as one life uses it: an actors.Directory.
type directory struct {
	*datadir.Dir
	life *life
}

func (l *life) directory() directory { return directory{l.engine.dir, l} }

func (d directory) Fill(start actors.Enrolment) error {
	e, site := d.life.engine, start.Roster.Site
	if err := errors.Join(e.FS.RemoveAll(d.LogPath()), e.FS.RemoveAll(d.StatePath())); err != nil {
		return err
	}
	s, err := e.makeStorage(nil)
	if err != nil {
		return err
	}
	switch {
	case start.Restore:
		e.Logger.Info("founded the site from a backup", "site", site, "backup", e.Restore.Path)
		err = e.restore(s, start.Founding)
	case start.Founding != nil:
		e.Logger.Info("founded the site", "site", site)
		err = s.Install(nil, start.Founding)
	case election.Founding(start.Roster) != nil:
		e.Logger.Info("founded the site, which another founder restores", "site", site)
	default:
		e.Logger.Info("joined the site", "site", site)
		if e.FoundFrom.Checksum != nil {
			e.Logger.Warn("the site already exists, so nothing is restored", "backup", e.Restore.Path)
		}
	}
	return errors.Join(err, s.close(), e.closeBackup())
}

// Open begins a member's life, which a failure of the storage ends from then on.
func (d directory) Open() (*actors.Storage, error) {
	l := d.life
	l.ctx, l.end = context.WithCancelCause(context.Background())
	s, err := l.engine.openStorage(l.end)
	if err != nil {
		return nil, err
	}
	l.storage, s.watches = s, watch.NewHub(s.State, l.inTouch)
	s.OnCheck(s.orders.capture)
	if err := l.engine.Dictionaries.load(s.State); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return &actors.Storage{Log: s, State: s, Source: s, Close: s.close, LogWasTorn: s.log.WasTorn()}, nil
}

func (d directory) SetAside(reason string) error {
	where, err := d.Dir.SetAside()
	if err != nil {
		return err
	}
	d.life.engine.Logger.Warn("set the directory aside, to join anew", "cause", reason, "kept_in", where)
	d.life.engine.connect()
	return nil
}

// tendLabel keeps the directory's label, and gossip, abreast of the election actor.
func (l *life) tendLabel() {
	defer l.stopGossip()
	for {
		var err error
		select {
		case <-l.ctx.Done():
			return
		case stamp := <-l.stamps:
			if err = actors.KeepStamp(l.directory(), stamp); err == nil {
				l.engine.Logger.Info("stamped the directory", "format", stamp.Format)
				l.tellElection(stamp)
			}
		case roster := <-l.rosters:
			if err = actors.KeepRoster(l.directory(), roster); err == nil {
				err = l.gossipWith(roster)
			}
		}
		if err != nil {
			l.Fail(err)
		}
	}
}

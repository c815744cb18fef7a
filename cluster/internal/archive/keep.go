package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"time"

	"filippo.io/age"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	askEvery = 500 * time.Millisecond
	// lastCallWait is what stopping may take, to get the last changes.
	lastCallWait = 2 * time.Second
	tidyEvery    = 10 * time.Second
	// baseAgainAfter follows a base that has failed.
	baseAgainAfter = 5 * time.Second
)

// Config says what [Keep] does.
type Config struct {
	Dir string
	// Keep is how far back the archive reaches, at the least.
	Keep       time.Duration
	Recipients []age.Recipient
	Logger     *slog.Logger
	// Fetch streams what a request asks for, from any data node.
	Fetch func(context.Context, io.Writer, *messages.BackupRequest) error
}

// keeper is a running archive.
type keeper struct {
	Config
	encoder *zstd.Encoder
	// end is the last piece of the latest run. Its Run is 0 in a new archive.
	end header
	// restorable is set while a span reaches to the end, and stored while the last answer was.
	restorable, stored bool
	// clock is the latest reading of the site's.
	clock reading
	began time.Time
	// rekeyed is set until there is a base for recipients that have changed.
	rekeyed bool
	// reached is set once the site has answered.
	reached bool

	// A base is being fetched while cancelBase is set. It then waits in base until the changes have passed it.
	cancelBase context.CancelFunc
	baseDone   chan *fetched
	base       *fetched
	baseFailed time.Time

	tidied time.Time
	// told has the trouble that was last logged of each kind, so that none is repeated.
	told map[string]string
	// starts are those of the spans that were last logged.
	starts []int64
}

// Keep runs an archive until ctx ends. It returns sooner only for what waiting would not mend.
func Keep(ctx context.Context, config Config) error {
	if err := datadir.MakeDir(vfs.Default, config.Dir); err != nil {
		return err
	}
	dir, err := os.Open(config.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if isTaken(dir) {
		return fmt.Errorf("another archive is running in %s", config.Dir)
	}
	k := &keeper{Config: config, began: time.Now(), baseDone: make(chan *fetched, 1), told: map[string]string{}}
	if k.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes)); err != nil {
		return err
	}
	if err := k.resume(); err != nil {
		return err
	}
	defer k.dropBase()
	return k.run(ctx)
}

// resume finds where the archive ends, and makes sure that it can be added to.
func (k *keeper) resume() error {
	files, err := list(k.Dir)
	if err = cmp.Or(err, removeDrafts(k.Dir)); err != nil {
		return err
	}
	trial, err := k.write(header{}, func(*header, io.Writer) error { return nil })
	if err != nil {
		return err
	}
	trial.discard()
	if len(files.all()) == 0 {
		k.end.Archive = rand.Uint32()
		return nil
	}
	return files.withPieces(newest(files.all()), unwatched, func(pieces []piece) error {
		if k.end = pieces[len(pieces)-1].header; k.end.Encrypted && len(k.Recipients) == 0 {
			return errors.New("it is encrypted, and no recipient was given for the files that would follow it")
		}
		k.rekeyed = k.end.Audience != audienceOf(k.Recipients)
		return nil
	})
}

func (k *keeper) run(ctx context.Context) error {
	for {
		next := time.After(askEvery)
		caughtUp, err := k.advance(ctx)
		if k.stored = err == nil; ctx.Err() != nil {
			return k.finish(ctx)
		} else if k.isFatal(err) {
			return err
		}
		k.tell("the archive is falling behind, and goes on trying", "the archive goes on", err)
		if k.reached && time.Since(k.tidied) >= min(tidyEvery, k.Keep/8) {
			k.tell("the archive cannot be tidied", "the archive can be tidied again", k.tidy(ctx))
		}
		if err == nil && !caughtUp {
			next = time.After(0)
		}
		select {
		case <-ctx.Done():
			return k.finish(ctx)
		case <-next:
		case k.base = <-k.baseDone:
			if k.cancelBase(); k.base == nil {
				k.baseFailed = time.Now()
			}
			k.cancelBase = nil
		}
	}
}

func (k *keeper) isFatal(err error) bool {
	_, wrongSite := errors.AsType[otherSite](err)
	// Later on, a refusal may be a token that is being replaced, or a node that has gone back for a while.
	refused := errors.Is(err, model.ErrUnauthorized) || errors.Is(err, model.ErrForbidden) || errors.Is(err, model.ErrNeedsUpgrade)
	return wrongSite || errors.Is(err, model.ErrClosed) || (refused && !k.reached)
}

// finish gets what was written up to the stop, if the site answers soon.
func (k *keeper) finish(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCallWait)
	defer cancel()
	for caughtUp, err := false, error(nil); !caughtUp && err == nil; {
		caughtUp, err = k.advance(ctx)
	}
	files, err := list(k.Dir)
	if err == nil {
		k.Logger.Info("the archive has stopped", "restores", cmp.Or(describe(files.chains()), "nothing"))
	}
	return err
}

// tell logs trouble when it begins or changes, and when it ends.
func (k *keeper) tell(trouble, relief string, err error) {
	switch last := k.told[trouble]; {
	case err == nil && last != "":
		k.Logger.Info(relief)
		delete(k.told, trouble)
	case err != nil && last != err.Error():
		k.Logger.Warn(trouble, "cause", err, "has_changes_through", k.endTime())
		k.told[trouble] = err.Error()
	}
}

func (k *keeper) endTime() string {
	if k.end.Run == 0 {
		return "none"
	}
	return formatMoment(k.end.moment())
}

// advance adds one file of changes, and then any base that those have passed.
func (k *keeper) advance(ctx context.Context) (caughtUp bool, err error) {
	changes, caughtUp, err := k.fetchChanges(ctx)
	if err != nil {
		return false, err
	}
	defer changes.discard()
	if err := changes.publish(changes.Place); err != nil {
		return false, err
	}
	if changes.Run != k.end.Run {
		k.beginRun(changes)
	}
	k.end, k.clock, k.reached = changes.header, changes.clock, true
	// Only changes that were asked for after a base show that it is of the same log.
	if base := k.base; base != nil && (base.Last <= k.end.Last || caughtUp) {
		defer k.dropBase()
		if k.tidied = (time.Time{}); base.SiteID == k.end.SiteID && base.Last <= k.end.Last && time.Duration(base.Time-k.clock.site) < maxClockStep {
			if err = base.publish(base.Place); err == nil {
				k.rekeyed = false
				k.Logger.Info("took a base", "file", base.name(), "recipients", len(k.Recipients), "size", humanize.IBytes(uint64(headerBytes+base.PayloadBytes)))
			}
		}
	}
	return caughtUp, err
}

func (k *keeper) beginRun(start *fetched) {
	k.dropBase()
	if k.restorable, k.tidied, k.baseFailed = false, (time.Time{}), (time.Time{}); k.end.Run == 0 {
		return
	}
	cause := "the node's log no longer has the changes that come next, having been trimmed, seeded again or rolled back; a larger --log-size lets an archive be away for longer"
	if start.SiteID != k.end.SiteID {
		cause = "the site has been restored, recovered or founded anew"
	} else if start.stepped {
		cause = fmt.Sprintf("the site's clock has stepped by over %v, to %s; set its nodes' clocks alike", maxClockStep, formatMoment(time.Unix(0, start.clock.site)))
	}
	k.Logger.Warn("THE ARCHIVE HAS A GAP, until its next base", "after", k.endTime(), "cause", cause)
}

// beginBase fetches one in the background, unless that is under way.
func (k *keeper) beginBase(ctx context.Context, reason string) {
	if k.cancelBase != nil || k.base != nil || time.Since(k.baseFailed) < baseAgainAfter {
		return
	}
	k.Logger.Info("taking a base", "reason", reason)
	ctx, k.cancelBase = context.WithCancel(ctx)
	run := k.end.Place
	go func() {
		base, err := k.fetchBase(ctx, run)
		if err != nil {
			if base = nil; ctx.Err() == nil {
				k.Logger.Warn("a base has failed, and will be tried again", "cause", err)
			}
		}
		k.baseDone <- base
	}()
}

func (k *keeper) dropBase() {
	if k.cancelBase != nil {
		k.cancelBase()
		k.base, k.cancelBase = <-k.baseDone, nil
	}
	if k.base != nil {
		k.base.discard()
		k.base = nil
	}
}

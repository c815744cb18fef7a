package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"filippo.io/age"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/archive"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/refill"
	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const replayCacheBytes = 64 * mebibyte

// TreeRestore says which tree [RestoreTree] puts back, and from where.
type TreeRestore struct {
	// From is a backup's file, or an archive's directory.
	From string
	// At is the moment of an archive, or Ago how long before now that was by the site's clock.
	// The default is the archive's latest.
	At  time.Time
	Ago time.Duration
	// Identities decrypt a source that is encrypted.
	Identities []age.Identity
	// Tree is restored under its own name, unless As gives another.
	Tree, As string
	// ScratchDir is where an archive is replayed, which takes room for the whole site twice,
	// unencrypted. The default is [os.TempDir].
	ScratchDir string
	// Replace is asked before a tree that has keys is changed, and its error ends the restore.
	// Without it such a tree is [kv.ErrRefused].
	Replace func(Replacement) error
	// Progress, if set, is told often how far a step has got, from 0 to 1.
	Progress func(step string, done float64)
}

// Replacement is what a restore is about to do.
type Replacement struct {
	Present, Restored kv.TreeInfo
	// Site is the one that the source was taken of. Moment is the archive's, or that of a backup's last write.
	Site   string
	Moment time.Time
}

// RestoredTree says what [RestoreTree] has done. It counts each member of a set as a key.
type RestoredTree struct {
	// Moment is the archive's that was restored; zero for a backup.
	Moment                      time.Time
	Written, Deleted, Unchanged uint64
	// Expired keys, whose TTL has run out since, are not restored. Nor are Leased ones, which had a lease or have one now.
	Expired, Leased uint64
	// Narrowed counts the registers that had several values, and were given the latest.
	Narrowed uint64
}

// RestoreTree makes a tree of a running site hold what it held in a backup, or at a moment of an
// archive. It changes nothing until the source has been found whole. It then makes ordinary writes,
// which links and watches follow, so it is not atomic: after an error, call it again. Keys that have
// a lease now are left alone.
func RestoreTree(ctx context.Context, client *kv.Client, restore TreeRestore) (RestoredTree, error) {
	done, err := restore.run(ctx, client)
	if err != nil {
		return RestoredTree{}, fmt.Errorf("restore from %s: %w", restore.From, err)
	}
	return done, nil
}

// RestoreTree is the function [RestoreTree], for the node's own site.
func (n *Node) RestoreTree(ctx context.Context, restore TreeRestore) (RestoredTree, error) {
	return RestoreTree(ctx, n.client, restore)
}

func (r TreeRestore) run(ctx context.Context, client *kv.Client) (_ RestoredTree, err error) {
	job := &refill.Job{Site: siteOf(client), Into: cmp.Or(r.As, r.Tree)}
	if r.Ago < 0 || (r.Ago != 0 && !r.At.IsZero()) {
		return RestoredTree{}, fmt.Errorf("%w: give a moment, or an age that is not negative", kv.ErrInvalid)
	}
	if err := cmp.Or(model.ValidateTree(r.Tree), model.ValidateTree(job.Into)); err != nil {
		return RestoredTree{}, err
	}
	if job.Now, err = clockOf(ctx, client); err != nil {
		return RestoredTree{}, err
	}
	source := archive.Source{Path: r.From, At: r.At, Identities: r.Identities}
	if r.Ago != 0 {
		source.At = job.Now().Add(-r.Ago)
	}
	scratch := filepath.Join(cmp.Or(r.ScratchDir, os.TempDir()), "heliograph-restore-"+rand.Text())
	backup, err := source.Open(archive.Scratch{FS: vfs.Default, Dir: scratch, CacheBytes: replayCacheBytes}, r.progress(ctx, "replaying the archive"))
	if err != nil {
		return RestoredTree{}, err
	}
	defer func() { err = errors.Join(err, backup.Close()) }()
	var origin BackupInfo
	if job.From, origin, err = r.find(ctx, backup); err != nil {
		return RestoredTree{}, err
	}
	if err := r.confirm(ctx, client, job, Replacement{Site: origin.Site, Moment: cmp.Or(backup.Moment, origin.LastWrite)}); err != nil {
		return RestoredTree{}, err
	}
	dump, err := backup.Reader(r.progress(ctx, "writing the tree"))
	if err == nil {
		err = job.Run(ctx, dump)
	}
	if err != nil && !job.Begun {
		return RestoredTree{}, fmt.Errorf("tree %q is unchanged: %w", job.Into, err)
	} else if err != nil {
		return RestoredTree{}, fmt.Errorf("tree %q may be restored in part; run this again to finish: %w", job.Into, err)
	}
	return RestoredTree{backup.Moment, job.Written, job.Deleted, job.Unchanged, job.Expired, job.Leased, job.Narrowed}, nil
}

// clockOf returns one that shows the time of the node that answers for the site.
func clockOf(ctx context.Context, client *kv.Client) (now func() time.Time, err error) {
	status, err := client.Status(ctx)
	var ahead time.Duration
	for _, m := range status.Members {
		if m.Name == status.Name && m.LastUpdate != nil && m.State == kv.StateActive {
			ahead = time.Until(*m.LastUpdate) // A node hears from itself all the time.
		}
	}
	return func() time.Time { return time.Now().Add(ahead) }, err
}

func (r TreeRestore) progress(ctx context.Context, step string) archive.Progress {
	return func(done, total int64) error {
		if r.Progress != nil {
			r.Progress(step, float64(done)/float64(max(total, 1)))
		}
		return context.Cause(ctx)
	}
}

// find checks the whole backup, and describes the tree in it.
func (r TreeRestore) find(ctx context.Context, backup *archive.Backup) (_ *messages.TreeInfo, origin BackupInfo, _ error) {
	dump, err := backup.Reader(r.progress(ctx, "checking the backup"))
	if err != nil {
		return nil, origin, err
	}
	summary, tree, err := state.VerifyTree(dump, r.Tree, func(*messages.KeyValue) {})
	switch {
	case err != nil:
		return nil, origin, err
	case tree != nil:
		return tree, describeBackup(summary), nil
	case backup.Moment.IsZero():
		return nil, origin, fmt.Errorf("the backup has no tree %q", r.Tree)
	}
	return nil, origin, fmt.Errorf("there was no tree %q at %s; if it was dropped, name an earlier moment", r.Tree, backup.Moment.Format(time.RFC3339Nano))
}

func (r TreeRestore) confirm(ctx context.Context, client *kv.Client, job *refill.Job, replacement Replacement) error {
	trees, err := client.Trees(ctx)
	i := slices.IndexFunc(trees, func(tree kv.TreeInfo) bool { return tree.Name == job.Into })
	if err != nil || i < 0 {
		return err
	}
	restored := kv.TreeInfo{Name: r.Tree, Mode: kv.Mode(messages.Word(job.From.Mode)), Keys: job.From.Keys, Bytes: job.From.Bytes}
	switch present := trees[i]; {
	case present.Mode != restored.Mode:
		return fmt.Errorf("%w: tree %q is %s now, and the one to restore is %s; drop it first, or restore under another name", kv.ErrWrongMode, job.Into, present.Mode, restored.Mode)
	case present.Keys == 0 && !present.Approximate:
		return nil
	case r.Replace == nil:
		return fmt.Errorf("%w: tree %q has keys, which would be replaced", kv.ErrRefused, job.Into)
	default:
		replacement.Present, replacement.Restored = present, restored
		return r.Replace(replacement)
	}
}

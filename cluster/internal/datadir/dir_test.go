package datadir

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/crashfs"
	"github.com/heliograph-kv/heliograph/messages"
)

var roster = &messages.Membership{
	SiteId:  7,
	Site:    "east <&> \u2028",
	Members: []*messages.Member{{Id: 1<<63 - 1, Name: "n1", Address: "127.0.0.1:1", Voter: true}},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, fs vfs.FS, path, name string, witness bool) *Dir {
	t.Helper()
	d, err := Open(fs, path, name, witness, messages.MaxLevel)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return d
}

func newCrashFS(t *testing.T) *crashfs.FS {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	return crashfs.New(seed)
}

func TestIdentityLasts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "not", "yet") + "/"
	d := mustOpen(t, vfs.Default, path, "", false)
	if got := d.Identity(); got.Name != "n0" || got.Id == 0 || got.Id >= 1<<63 {
		t.Fatalf("new identity is %v", got)
	}
	check(t, setMembership(d, roster))
	check(t, d.Close())
	if setMembership(d, nil) == nil {
		t.Error("a closed directory was written to")
	}

	again, err := OpenExisting(vfs.Default, path)
	check(t, err)
	defer again.Close()
	if got := again.Identity(); !proto.Equal(got, d.Identity()) || !proto.Equal(got.Membership, roster) {
		t.Errorf("identity is %v, want %v", got, d.Identity())
	}
}

func TestRefusedDirectoriesAreLeftAlone(t *testing.T) {
	used := func(witness bool) func(*testing.T, vfs.FS) {
		return func(t *testing.T, fs vfs.FS) { check(t, mustOpen(t, fs, "d", "n1", witness).Close()) }
	}
	holding := func(contents string, names ...string) func(*testing.T, vfs.FS) {
		return func(t *testing.T, fs vfs.FS) {
			for _, name := range names {
				crashfs.WriteFile(t, fs, "d/"+name, []byte(contents))
			}
		}
	}
	for title, c := range map[string]struct {
		prepare func(*testing.T, vfs.FS)
		name    string
		witness bool
		want    string
	}{
		"foreign":         {prepare: holding("x", "notes.txt"), want: `holds "notes.txt"`},
		"foreign log":     {prepare: holding("x", "log/today"), want: `holds "log"`},
		"witness as data": {prepare: used(true), want: "a witness's"},
		"data as witness": {prepare: used(false), witness: true, want: "a data node's"},
		"other name":      {prepare: used(false), name: "n2", want: `node "n1", not "n2"`},
		"newer":           {prepare: holding(`{"identity":{"format_version":3,"id":[]}}`, identityFile), want: "format 3"},
		"empty identity":  {prepare: holding("", identityFile), want: "corrupt"},
		"lost identity":   {prepare: holding("", lockFile, "log/1"), want: "identity.json is missing"},
	} {
		t.Run(title, func(t *testing.T) {
			fs := vfs.NewMem()
			c.prepare(t, fs)
			before := fs.String()
			if _, err := Open(fs, "d", c.name, c.witness, messages.MaxLevel); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("error is %v, want it to say %q", err, c.want)
			}
			if after := fs.String(); after != before {
				t.Errorf("the directory changed from\n%s\nto\n%s", before, after)
			}
		})
	}
}

func TestLostAndFoundIsEmpty(t *testing.T) {
	fs := vfs.NewMem()
	check(t, fs.MkdirAll("d/lost+found", 0o700))
	if got := mustOpen(t, fs, "d", "w", true).Identity(); got.Name != "w" || !got.Witness {
		t.Errorf("identity is %v", got)
	}
}

func TestOpenExistingMakesNothing(t *testing.T) {
	fs := vfs.NewMem()
	if _, err := OpenExisting(fs, "d"); err == nil || len(crashfs.List(t, fs, "")) != 0 {
		t.Errorf("error is %v, and the disk has\n%s", err, fs)
	}
}

func TestLockHoldsUnderAnySpelling(t *testing.T) {
	t.Chdir(t.TempDir())
	d := mustOpen(t, vfs.Default, "d", "", false)
	check(t, os.Symlink("d", "alias"))
	absolute, err := filepath.Abs("d")
	check(t, err)
	for _, path := range []string{"d", absolute, "alias"} {
		if _, err := Open(vfs.Default, path, "", false, messages.MaxLevel); err == nil || !strings.Contains(err.Error(), "locked") {
			t.Errorf("opening %q again: %v", path, err)
		}
	}
	check(t, d.Close())
	mustOpen(t, vfs.Default, "alias", "", false)
}

func TestNoFlippedBitChangesTheIdentity(t *testing.T) {
	fs := vfs.NewMem()
	d := mustOpen(t, fs, "d", "n1", false)
	check(t, setMembership(d, roster))
	check(t, d.Close())
	for offset := range crashfs.ReadFile(t, fs, "d/"+identityFile) {
		crashfs.FlipBit(t, fs, "d/"+identityFile, offset)
		got, err := OpenExisting(fs, "d")
		if err == nil {
			if !proto.Equal(got.Identity(), d.Identity()) {
				t.Errorf("byte %d: identity became %v", offset, got.Identity())
			}
			check(t, got.Close())
		} else if !errors.Is(err, ErrCorrupt) && !strings.Contains(err.Error(), "newer release") {
			t.Errorf("byte %d: %v", offset, err)
		}
		crashfs.FlipBit(t, fs, "d/"+identityFile, offset)
	}
}

func TestPowerLossWhileWritingTheIdentity(t *testing.T) {
	fs := newCrashFS(t)
	fs.Observe(func(remains *vfs.MemFS) { mustOpen(t, remains, "a/d", "n1", false) })
	d := mustOpen(t, fs, "a/d", "n1", false)
	old := d.Identity()

	var seen []*messages.Identity
	fs.Observe(func(remains *vfs.MemFS) { seen = append(seen, mustOpen(t, remains, "a/d", "", false).Identity()) })
	check(t, setMembership(d, roster))
	fs.Observe(nil)
	for _, got := range seen {
		if !proto.Equal(got, old) && !proto.Equal(got, d.Identity()) {
			t.Errorf("identity became %v", got)
		}
	}
	if got := mustOpen(t, fs.Crash(0), "a/d", "", false).Identity(); !proto.Equal(got.Membership, roster) {
		t.Errorf("the roster was not durable: %v", got)
	}
}

func TestPowerLossWhileSettingAside(t *testing.T) {
	fs := newCrashFS(t)
	d := mustOpen(t, fs, "d", "n1", false)
	check(t, setMembership(d, roster))

	// The second round replaces what the first set aside.
	for round := range byte(2) {
		fs.Observe(nil)
		for _, dir := range []string{d.LogPath(), d.StatePath()} {
			check(t, MakeDir(fs, dir))
			crashfs.WriteFile(t, fs, dir+"/file", []byte{round})
			check(t, SyncDir(fs, dir))
		}
		old := d.Identity()
		renewed := func(remains *vfs.MemFS) bool {
			got := mustOpen(t, remains, "d", "n1", false).Identity()
			home := "d"
			if got.Id != old.Id {
				home = "d/set-aside"
				if names := crashfs.List(t, remains, "d"); slices.Contains(names, logDir) || slices.Contains(names, stateDir) {
					t.Fatalf("the new id has old data: %v", names)
				}
			}
			kept, err := readIdentity(remains, home, identityFile)
			if err != nil || kept.Id != old.Id || !proto.Equal(got.Membership, roster) {
				t.Fatalf("identity is %v, and that in %s is %v, %v", got, home, kept, err)
			}
			for _, dir := range []string{logDir, stateDir} {
				if !bytes.Equal(crashfs.ReadFile(t, remains, home+"/"+dir+"/file"), []byte{round}) {
					t.Fatalf("%s/%s is from another round", home, dir)
				}
			}
			return got.Id != old.Id
		}
		fs.Observe(func(remains *vfs.MemFS) { renewed(remains) })
		where, err := d.SetAside()
		check(t, err)
		if where != "d/set-aside" || d.Identity().Id == old.Id || !renewed(fs.Crash(0)) {
			t.Errorf("set aside in %q, with identity %v", where, d.Identity())
		}
	}
	fs.Observe(nil)
}

func TestFullDiskKeepsTheOldRoster(t *testing.T) {
	full := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite {
			return syscall.ENOSPC
		}
		return nil
	})}
	fs := errorfs.Wrap(vfs.NewMem(), full)
	d := mustOpen(t, fs, "d", "", false)
	full.On()
	if err := setMembership(d, roster); !errors.Is(err, syscall.ENOSPC) || d.Identity().Membership != nil {
		t.Fatalf("error is %v, identity %v", err, d.Identity())
	}
	check(t, d.Close())
	if got := mustOpen(t, fs, "d", "", false).Identity(); !proto.Equal(got, d.Identity()) {
		t.Errorf("identity became %v", got)
	}
}

func setMembership(d *Dir, roster *messages.Membership) error {
	label := proto.CloneOf(d.Identity())
	label.Membership = roster
	return d.Relabel(label)
}

func TestAnEmptyDirectoryKeepsItsFormatOrChangesItsID(t *testing.T) {
	fs := vfs.NewMem()
	openAt := func(maxLevel uint32) *messages.Identity {
		d, err := Open(fs, "d", "", false, maxLevel)
		check(t, err)
		check(t, d.Close())
		return d.Identity()
	}
	first, lowered, raised := openAt(2), openAt(1), openAt(2)
	if first.FormatVersion != 2 || lowered.FormatVersion != 1 || lowered.Id == first.Id || !proto.Equal(raised, lowered) {
		t.Fatalf("the label was %v, then %v, then %v", first, lowered, raised)
	}
}

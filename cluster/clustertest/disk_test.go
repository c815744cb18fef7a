package clustertest

import (
	"errors"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/datadir"
	"github.com/heliograph-kv/heliograph/messages"
)

func TestALossOfPowerKeepsOnlyWhatWasSynced(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	before := &disk{MemFS: vfs.NewCrashableMem()}
	dir, err := datadir.Open(before, dataDir, "n0", false, messages.MaxLevel)
	must(err)
	must(before.MkdirAll(dir.LogPath(), 0o700))
	path := before.PathJoin(dir.LogPath(), "segment")
	file, err := before.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	must(err)
	_, err = file.Write([]byte("synced"))
	must(errors.Join(err, file.SyncData(), datadir.SyncDir(before, dir.LogPath()), datadir.SyncDir(before, dataDir)))
	_, err = file.Write([]byte(", and not"))
	must(err)

	after := before.losePower()
	if err := file.SyncData(); !errors.Is(err, errPowerLost) {
		t.Errorf("a later sync of the log: got %v, want %v", err, errPowerLost)
	}
	info, err := after.Stat(path)
	must(err)
	if info.Size() != int64(len("synced")) {
		t.Errorf("%d bytes are left", info.Size())
	}
}

package state

import (
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
	"github.com/heliograph-kv/heliograph/messages"
)

// Counting a tree means reading it, since a put does not look whether its key is
// new. One listing reads at most about maxListingBytes, and estimates the rest.
const (
	maxListingBytes = 64 << 20
	minSampleBytes  = 16 << 10
	manyGraves      = 1024
)

// readTree returns a tree's row, or the one that it would start with.
func (s *State) readTree(v store.View, name string) (*messages.StoredTree, error) {
	t := new(messages.StoredTree)
	found, err := v.Get(treeKey(name), t.UnmarshalVT)
	if !found {
		meta := s.Meta()
		t = &messages.StoredTree{Dropped: true, Head: meta.FeedBase, Born: meta.Incarnation()}
	}
	return t, err
}

// TreeNames returns the name of every tree, and whether it is listed. Those that
// are not may still have tombstones to ship.
func (s *State) TreeNames() (listed map[string]bool, err error) {
	listed = map[string]bool{}
	return listed, s.store.Read(func(v store.View) error {
		return readAll(v.Reader, spaceTrees, func(name string, t *messages.StoredTree) { listed[name] = !t.Dropped })
	})
}

// Trees lists the trees that have been written to and not dropped, by name.
func (s *State) Trees() ([]*messages.TreeInfo, error) {
	var trees []*messages.TreeInfo
	var graves []uint64
	err := s.store.Read(func(v store.View) error {
		return readAll(v.Reader, spaceTrees, func(name string, t *messages.StoredTree) {
			if !t.Dropped {
				info := &messages.TreeInfo{Name: name, Mode: modeShown(t), Keys: t.History.GetKeys(), Bytes: t.History.GetBytes()}
				trees, graves = append(trees, info), append(graves, t.Graves)
			}
		})
	})
	left := maxListingBytes
	for i := 0; i < len(trees) && err == nil; i++ {
		if trees[i].Mode == history {
			continue // It keeps count.
		}
		var read int
		read, err = s.measure(trees[i], graves[i], max(minSampleBytes, left/min(4, len(trees)-i)))
		left -= read
	}
	if err != nil {
		return nil, err
	}
	return trees, nil
}

// visitTree visits a tree's rows. It leaps over tombstones if they are enough to be worth a snapshot.
func (s *State) visitTree(info *messages.TreeInfo, graves uint64, visit store.Visitor) error {
	var snapshot *store.Snapshot
	err := s.store.Read(func(v store.View) error {
		rows := spanOf(info.Name, info.Mode, nil, nil)
		if graves < manyGraves {
			return v.Each(rows, visit)
		}
		snapshot = v.Snapshot(rows, false)
		return nil
	})
	if snapshot == nil {
		return err
	}
	defer snapshot.Close()
	if err := snapshot.VisitPage(visit); err != nil {
		return err
	}
	return snapshot.NoteLive(int(info.Keys), modeOf(info.Mode).isLive)
}

// measure fills in a tree's size, and returns how many bytes it read to do so.
func (s *State) measure(info *messages.TreeInfo, graves uint64, maxBytes int) (read int, err error) {
	rows := spanOf(info.Name, info.Mode, nil, nil)
	var sampleEnd []byte
	err = s.visitTree(info, graves, func(suffix, row []byte) (bool, error) {
		if read >= maxBytes {
			sampleEnd = rows.After(suffix).Lower
			return false, nil
		}
		read += len(suffix) + len(row) + keyValueOverheadBytes
		found, err := modeOf(info.Mode).read(suffix, row)
		if found != nil {
			info.Keys++
			info.Bytes += userBytes(found)
		}
		return true, store.Malformed(err)
	})
	if sampleEnd == nil || err != nil {
		return read, err
	}
	info.Approximate = true
	return read, s.store.Read(func(v store.View) error {
		sample, err := v.DiskBytes(store.Span{Lower: rows.Lower, Upper: sampleEnd})
		if err != nil || sample == 0 {
			return err
		}
		whole, err := v.DiskBytes(rows)
		scale := max(1, float64(whole)/float64(sample))
		info.Keys, info.Bytes = uint64(float64(info.Keys)*scale), uint64(float64(info.Bytes)*scale)
		return err
	})
}

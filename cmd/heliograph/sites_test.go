//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const shortTombstoneAge = time.Second

// busySite is a site that imports a file in parts, while it adds to a counter.
type busySite struct {
	testSite
	peer, addresses string
	lines           []string
	fed             int
	running         *pipedImport
	added           atomic.Int64
}

func TestLinkedSitesConvergeThroughACutAndTwoKills(t *testing.T) {
	long(t)
	wire := newCable(t)
	east, west := startBusySite(t, wire, "east", "west", "birdstrikes"), startBusySite(t, wire, "west", "east", "earthquakes")
	both := func(step func(*busySite, *testing.T)) {
		step(east, t)
		step(west, t)
	}
	east.run(t, "link", "add", "west", "--all", "--addr", west.addresses)
	west.run(t, "link", "add", "east", "--all", "--addr", east.addresses)
	stopAdding := keepAdding(t, east, west)

	both((*busySite).importPart)
	both((*busySite).awaitPeer)
	doomed := []string{idOf(t, east.lines[0]), idOf(t, west.lines[0]), idOf(t, west.lines[1])}

	wire.cut()
	both((*busySite).awaitLinkDown)
	for _, key := range doomed {
		east.run(t, "del", "records", key)
	}
	deleted := time.Now()
	both((*busySite).importPart)
	east.importPartThroughAKill(t)
	west.importPart(t)
	// Age alone must not collect a tombstone that the other site has yet to see.
	eventually.Holds(t, "the tombstones are of age", func() bool { return time.Since(deleted) > 2*shortTombstoneAge })
	west.run(t, "get", "records", doomed[0])
	if kept := east.keysOnDisk(t, doomed); len(kept) != len(doomed) {
		t.Errorf("with the link cut, only %q of %q have a tombstone", kept, doomed)
	}
	both((*busySite).awaitLinkDown)

	wire.heal(t)
	west.importPartThroughAKill(t)
	east.importPart(t)
	both((*busySite).finishImport)
	stopAdding()
	both(func(s *busySite, t *testing.T) { s.settle(t) })
	both((*busySite).awaitPeer)

	want := map[string]string{}
	for _, line := range slices.Concat(east.lines, west.lines) {
		want[idOf(t, line)] = strings.TrimSuffix(line, "\n")
	}
	if len(want) != len(east.lines)+len(west.lines) {
		t.Fatal("the two files share ids")
	}
	maps.DeleteFunc(want, func(key, _ string) bool { return slices.Contains(doomed, key) })
	total := east.added.Load() + west.added.Load()
	t.Logf("%d records, and a counter of %d", len(want), total)
	both(func(s *busySite, t *testing.T) {
		eventually.Holds(t, "the tombstones are gone", func() bool { return len(s.keysOnDisk(t, doomed)) == 0 })
		if got := s.exported(t, "records"); !maps.Equal(got, want) {
			t.Errorf("the %d entries opposite %s differ from the %d expected", len(got), s.peer, len(want))
		}
		if got := s.run(t, "counters", "get", "hits", "total"); got != fmt.Sprintln(total) {
			t.Errorf("the counter opposite %s is %s, want %d", s.peer, got, total)
		}
	})
	if east.run(t, "export", "records") != west.run(t, "export", "records") {
		t.Error("the two exports differ")
	}
}

func startBusySite(t *testing.T, wire *cable, name, peer, dataSet string) *busySite {
	file, err := os.ReadFile(dataFile(dataSet))
	check(t, err)
	site, addresses := wire.startSite(t, "--site="+name, "--tombstone-age="+shortTombstoneAge.String())
	return &busySite{
		testSite: site, peer: peer, addresses: addresses,
		lines: slices.Collect(strings.Lines(string(file))), running: site.startImport(t, "records"),
	}
}

func idOf(t *testing.T, line string) string {
	var record struct{ ID string }
	check(t, json.Unmarshal([]byte(line), &record))
	return record.ID
}

// feed gives the import a quarter of its file, and returns the last key of that.
func (s *busySite) feed(t *testing.T) string {
	from := s.fed
	s.fed = min(len(s.lines), from+len(s.lines)/4+1)
	_, err := fmt.Fprint(s.running.input, strings.Join(s.lines[from:s.fed], ""))
	check(t, err)
	return idOf(t, s.lines[s.fed-1])
}

func (s *busySite) importPart(t *testing.T) { s.awaitKey(t, "records", s.feed(t)) }

func (s *busySite) importPartThroughAKill(t *testing.T) {
	primary := s.settle(t)
	last := s.feed(t)
	primary.Kill()
	_, err := s.Successor(patiently(t), primary)
	check(t, err)
	s.awaitKey(t, "records", last)
	before := s.added.Load()
	eventually.Holds(t, "adds go on", func() bool { return s.added.Load() > before+10 })
	check(t, primary.Start())
}

func (s *busySite) finishImport(t *testing.T) {
	check(t, s.running.input.Close())
	if err := s.running.Wait(); err != nil || !strings.HasPrefix(s.running.output.String(), fmt.Sprintf("imported %d records", len(s.lines))) {
		t.Fatalf("import: %v: %s", err, &s.running.output)
	}
}

func (s *busySite) awaitPeer(t *testing.T) { s.run(t, "link", "wait", s.peer) }

func (s *busySite) awaitLinkDown(t *testing.T) {
	eventually.Holds(t, "the link is down", func() bool {
		links := s.status(t).Links
		return len(links) > 0 && links[0].State == kv.LinkConnecting
	})
}

// keepAdding adds to one counter at each site until stop. No add may fail.
func keepAdding(t *testing.T, sites ...*busySite) (stop func()) {
	adding, finish := context.WithCancel(t.Context())
	var adders errgroup.Group
	for i, site := range sites {
		hits, amount := site.dial(t).Counters("hits"), int64(1+i)
		adders.Go(func() error {
			for sleep(adding, 2*time.Millisecond) == nil {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				_, err := hits.Add(ctx, "total", amount)
				if cancel(); err != nil {
					return err
				}
				site.added.Add(amount)
			}
			return nil
		})
	}
	return func() {
		finish()
		check(t, adders.Wait())
	}
}

// keysOnDisk returns those of keys that any stored row is named after. Only a
// backup shows tombstones, so it reads the rows out of one.
func (s *busySite) keysOnDisk(t *testing.T, keys []string) []string {
	const preambleBytes, frameHeaderBytes = 12, 12
	found := map[string]bool{}
	for rest := []byte(s.run(t, "backup", "-"))[preambleBytes:]; len(rest) > 0; {
		end := frameHeaderBytes + binary.LittleEndian.Uint32(rest)
		var part messages.DumpPart
		check(t, part.UnmarshalVT(rest[frameHeaderBytes:end]))
		if len(part.Packed) > 0 {
			rows, err := zstd.DecodeTo(nil, part.Packed)
			check(t, errors.Join(err, part.UnmarshalVT(rows)))
		}
		for _, row := range part.Rows {
			for _, key := range keys {
				if bytes.HasSuffix(row.Key, []byte(key)) {
					found[key] = true
				}
			}
		}
		rest = rest[end:]
	}
	return slices.Sorted(maps.Keys(found))
}

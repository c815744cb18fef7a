//go:build unix

package compat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/builds"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
	"github.com/heliograph-kv/heliograph/messages"
)

// These are from format 1 of dumps, and are spelt out here because they must never change.
const (
	dumpMagic        = "HELIODMP"
	frameHeaderBytes = 12
	// A row's first byte says what it is.
	idempotencyRow, expiryRow, tombstoneRow = 0x04, 0x08, 0x09
)

// dump is a node's whole state.
type dump struct {
	meta *messages.StateMeta
	rows []*messages.DumpRow
}

func formatOf(t *testing.T, backup []byte) uint32 {
	t.Helper()
	rest, found := bytes.CutPrefix(backup, []byte(dumpMagic))
	if !found {
		t.Fatalf("%.20q is not a backup", backup)
	}
	return binary.LittleEndian.Uint32(rest)
}

// A backup of this release's leaves rows out, and the releases must agree on those too. So the tests
// build it with one addition: asked for this format, it sends every row, as release 1 does.
const everyRow = 1000

// overlayForEveryRow returns the file that tells the compiler of that.
func overlayForEveryRow(dir string) (string, error) {
	const line = "dump, err := l.storage.Backup()\n"
	added := fmt.Sprintf("take := l.storage.Backup; if request.NewestFormat == %d { take, request.NewestFormat = l.storage.Dump, 1 }; dump, err := take()\n", everyRow)
	return builds.Overlay(dir, builds.Patch{File: filepath.Join(checkout, "cluster/internal/engine/backup.go"), Old: line, New: added})
}

// dump returns all of one node's own copy, in format 1.
func (s site) dump(node *localsite.Node) (d dump) {
	s.t.Helper()
	var request string
	if node.Binary == current.heliograph() {
		request = fmt.Sprintf(`{"format":%d}`, everyRow)
	}
	backup := s.fetch(node, http.MethodPost, "/v1/backup", request)
	if format := formatOf(s.t, backup); format != 1 {
		s.t.Fatalf("%s gave format %d", node.Name, format)
	}
	for rest := backup[len(dumpMagic)+4:]; len(rest) > 0; {
		end := frameHeaderBytes + binary.LittleEndian.Uint32(rest)
		var part messages.DumpPart
		check(s.t, part.UnmarshalVT(rest[frameHeaderBytes:end]))
		if part.Meta != nil {
			d.meta = part.Meta
		}
		d.rows, rest = append(d.rows, part.Rows...), rest[end:]
	}
	return d
}

func (d dump) count(kind byte) (n int) {
	for _, row := range d.rows {
		if row.Key[0] == kind {
			n++
		}
	}
	return n
}

// wantSameState requires both data nodes to hold the same bytes once they have
// applied the same entries. It returns what they hold.
func (s site) wantSameState() dump {
	s.t.Helper()
	var a, b dump
	eventually.Holds(s.t, "both data nodes have applied the same entries", func() bool {
		a, b = s.dump(s.Nodes[0]), s.dump(s.Nodes[1])
		return a.meta.Applied.GetIndex() == b.meta.Applied.GetIndex()
	})
	// When a node last took a snapshot is its own affair.
	if diff := cmp.Diff(a.meta, b.meta, protocmp.Transform(), protocmp.IgnoreFields(a.meta, "installed")); diff != "" {
		s.t.Fatalf("the state's meta differs (-n0 +n1):\n%s", diff)
	}
	for i := range max(len(a.rows), len(b.rows)) {
		if x, y := a.row(i), b.row(i); !bytes.Equal(x.GetKey(), y.GetKey()) || !bytes.Equal(x.GetValue(), y.GetValue()) {
			s.t.Fatalf("row %d differs:\nn0: %s\nn1: %s", i, describeRow(x), describeRow(y))
		}
	}
	return a
}

// row returns nil beyond the last.
func (d dump) row(i int) *messages.DumpRow {
	if i >= len(d.rows) {
		return nil
	}
	return d.rows[i]
}

func describeRow(row *messages.DumpRow) string {
	return fmt.Sprintf("%.100q = %.200q (%d bytes)", row.GetKey(), row.GetValue(), len(row.GetValue()))
}

// awaitState compares the data nodes again and again, until their state meets a condition.
func (s site) awaitState(what string, condition func(dump) bool) {
	s.t.Helper()
	eventually.Holds(s.t, what, func() bool { return condition(s.wantSameState()) })
}

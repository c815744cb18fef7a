package archive

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// placesOf reads words such as "1b5@10", a base of run 1 at entry 5 and time 10, and "1:5-7@11".
func placesOf(t *testing.T, words string) (places []Place) {
	for word := range strings.FieldsSeq(words) {
		p := Place{IsBase: strings.Contains(word, "b")}
		_, err := fmt.Sscanf(word, "%d:%d-%d@%d", &p.Run, &p.After, &p.Last, &p.Time)
		if p.IsBase {
			_, err = fmt.Sscanf(strings.Replace(word, "b", " ", 1), "%d %d@%d", &p.Run, &p.Last, &p.Time)
			p.After = p.Last
		}
		must(t, err)
		places = append(places, p)
	}
	return places
}

func TestSpansAndPruningFollowFromTheNames(t *testing.T) {
	for _, test := range []struct{ files, spans, outdatedAt20 string }{
		{"1:4-5@9 1b5@10 1:5-7@11 1:7-7@30", "10-30", "1:4-5@9"},
		{"1b5@10 1:5-7@11 1:8-9@25", "10-11", ""},
		{"1b5@10 1:5-7@11 1:8-9@25 1b9@26", "10-11 26-26", "1b5@10 1:5-7@11 1:8-9@25"},
		{"1b5@10 1:5-7@11 1:5-9@15 1:7-9@15 1b8@14 1:9-12@30 1b12@29", "10-30", "1b5@10 1:5-7@11"},
		{"1b5@10 1:5-7@21 2:1-3@22 2b2@22 2:3-4@23", "10-21 22-23", ""},
		{"1b5@10 1:5-7@11 2:7-9@12", "10-11", ""},
		{"1:5-7@11 1:7-9@21", "", "1:5-7@11"},
		// A clock has been far ahead, or far behind.
		{"1b5@90 2b6@15 2:6-7@25", "90-90 15-25", "1b5@90"},
		{"1b5@10 1:5-6@21 2b6@1 3b7@22", "10-21 1-1 22-22", ""},
	} {
		dir := t.TempDir()
		for _, p := range placesOf(t, test.files) {
			must(t, os.WriteFile(filepath.Join(dir, p.name()), nil, 0o600))
		}
		files, err := list(dir)
		must(t, err)
		var spans []string
		for _, c := range files.chains() {
			spans = append(spans, fmt.Sprint(c.From.UnixNano(), "-", c.Through.UnixNano()))
		}
		if got, outdated := strings.Join(spans, " "), files.outdated(time.Unix(0, 20)); got != test.spans || fmt.Sprint(outdated) != fmt.Sprint(placesOf(t, test.outdatedAt20)) {
			t.Errorf("%s: the spans are %s, and %v are outdated", test.files, got, outdated)
		}
	}
}

func TestSmallFilesAreMergedAndGoOneMergeLater(t *testing.T) {
	dir := t.TempDir()
	for round, want := range []int{mergedFiles + 1, mergedFiles + 2} {
		for i := range uint64(mergedFiles) {
			index := uint64(round)*mergedFiles + i
			h := header{Place: Place{Run: 1, After: index, Last: index + 1, Time: int64(index)}}
			file, err := os.Create(filepath.Join(dir, h.name()))
			must(t, err)
			must(t, writePiece(file, &h, nil, func(w io.Writer) error { _, err := fmt.Fprint(w, index); return err }))
			must(t, file.Close())
		}
		for range 2 {
			files, err := list(dir)
			must(t, err)
			must(t, files.mergeSmall(1))
		}
		files, err := list(dir)
		must(t, err)
		route := files.route(1, 0)
		if len(files.changes) != want || len(route) != round+1 {
			t.Fatalf("there are %d files, of which %d are needed", len(files.changes), len(route))
		}
		must(t, files.withPieces(route[round], unwatched, func(pieces []piece) error {
			last, err := io.ReadAll(pieces[mergedFiles-1].payload)
			if string(last) != fmt.Sprint((round+1)*mergedFiles-1) {
				t.Errorf("the last piece has %q", last)
			}
			return err
		}))
		// A cut between two pieces leaves each of those whole.
		path := files.path(route[round])
		whole, err := os.ReadFile(path)
		must(t, err)
		must(t, os.Truncate(path, int64(strings.LastIndex(string(whole), magic))))
		if _, err := Inspect(dir, unwatched); err == nil || !strings.Contains(err.Error(), path+": it is cut short") {
			t.Errorf("got %v", err)
		}
		must(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestOldMarksGoAndASpoiltFileIsSetAside(t *testing.T) {
	dir := t.TempDir()
	for i := range uint64(2 * mergedFiles) {
		must(t, os.WriteFile(filepath.Join(dir, Place{Run: 1, After: i, Last: i, Time: int64(i)}.name()), nil, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, Place{Run: 1, After: i, Last: i + 1, Time: int64(i)}.name()), nil, 0o600))
	}
	files, err := list(dir)
	must(t, err)
	must(t, files.removeOldMarks(1))
	if err := files.mergeSmall(1); err == nil || !strings.Contains(err.Error(), "set aside") {
		t.Errorf("got %v", err)
	}
	files, err = list(dir)
	must(t, err)
	if route := files.route(1, 0); route[0].After != 1 || len(files.changes)-len(route) != mergedFiles {
		t.Errorf("of %d files, %d have entries, from %v on", len(files.changes), len(route), route[0])
	}
}

func TestADraftCannotBeSeen(t *testing.T) {
	dir := t.TempDir()
	d, err := newDraft(dir)
	must(t, err)
	defer d.discard()
	if !d.unnamed {
		t.Skip("this file system has no unnamed files")
	}
	for want := range 2 {
		if names, err := os.ReadDir(dir); err != nil || len(names) != want {
			t.Fatalf("the directory has %v: %v", names, err)
		}
		must(t, d.publish(Place{}))
	}
}

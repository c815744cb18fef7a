package archive

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	baseSuffix, changesSuffix = ".base", ".changes"
	spoiltSuffix              = ".damaged"
	nameTimeLayout            = "20060102T150405.000000000Z"
	placeFormat               = "%08x_r%d_%d-%d"
)

// Place is where a file or a piece stands in its archive, and is all that its name says.
type Place struct {
	Archive, Run uint32
	IsBase       bool
	// A base has the index of its last entry as both.
	After, Last uint64
	// Time is in nanoseconds since 1970.
	Time int64
}

func (p Place) moment() time.Time { return time.Unix(0, p.Time).UTC() }

// isMark reports whether a file has nothing but its time.
func (p Place) isMark() bool { return !p.IsBase && p.After == p.Last }

func (p Place) name() string {
	name := p.moment().Format(nameTimeLayout) + "_" + fmt.Sprintf(placeFormat, p.Archive, p.Run, p.After, p.Last)
	if p.IsBase {
		return name + baseSuffix
	}
	return name + changesSuffix
}

func parseName(name string) (p Place, ok bool) {
	when, rest, _ := strings.Cut(name, "_")
	moment, err := time.Parse(nameTimeLayout, when)
	p.Time, p.IsBase = moment.UnixNano(), strings.HasSuffix(name, baseSuffix)
	_, scanErr := fmt.Sscanf(rest, placeFormat, &p.Archive, &p.Run, &p.After, &p.Last)
	return p, err == nil && scanErr == nil && p.After <= p.Last && p.name() == name
}

// listing is an archive's files, by run, by first entry and by time.
type listing struct {
	dir            string
	bases, changes []Place
}

// list refuses a file of another archive. It passes over what a sync tool or a person may have put there.
func list(dir string) (*listing, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l, counts := &listing{dir: dir}, map[uint32]int{}
	var ours uint32
	for _, entry := range entries {
		name := entry.Name()
		p, ok := parseName(name)
		switch suffix := filepath.Ext(name); {
		case (suffix != baseSuffix && suffix != changesSuffix) || name[0] == '.':
			continue
		case !ok:
			return nil, fmt.Errorf("%q: no archive gives a file that name; move it away", filepath.Join(dir, name))
		case p.IsBase:
			l.bases = append(l.bases, p)
		default:
			l.changes = append(l.changes, p)
		}
		if counts[p.Archive]++; counts[p.Archive] > counts[ours] {
			ours = p.Archive
		}
	}
	for _, p := range l.all() {
		if p.Archive != ours {
			return nil, l.blame(p, errors.New("it belongs to another archive than the other files do; move it away"))
		}
	}
	slices.SortFunc(l.bases, comparePlaces)
	slices.SortFunc(l.changes, comparePlaces)
	return l, nil
}

func comparePlaces(a, b Place) int {
	return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.After, b.After), cmp.Compare(a.Time, b.Time))
}

func (l *listing) all() []Place { return slices.Concat(l.bases, l.changes) }

func (l *listing) path(p Place) string { return filepath.Join(l.dir, p.name()) }

func (l *listing) blame(p Place, cause error) error { return fmt.Errorf("%s: %w", l.path(p), cause) }

// withPieces lends use the pieces of a file, once all of it is found whole.
func (l *listing) withPieces(p Place, progress Progress, use func([]piece) error) error {
	file, err := os.Open(l.path(p))
	if err != nil {
		return err
	}
	defer file.Close()
	pieces, err := readPieces(file, p, progress)
	if err == nil {
		err = use(pieces)
	}
	if err != nil {
		return l.blame(p, err)
	}
	return nil
}

// newest returns the file that reaches furthest in the latest run. There must be one.
func newest(files []Place) Place {
	return slices.MaxFunc(files, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Last, b.Last), cmp.Compare(a.Time, b.Time))
	})
}

// sizeOf counts nothing for a file that has gone.
func (l *listing) sizeOf(files ...Place) (bytes int64) {
	for _, p := range files {
		if info, err := os.Stat(l.path(p)); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

package archive

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// Contents is what an archive holds.
type Contents struct {
	// Spans are oldest first.
	Spans []Span
	// Stranded is the time of the latest changes, if they follow a gap and no base.
	Stranded     time.Time
	Files, Bytes int64
}

// Inspect goes by the files' names and sizes. Given verify, it reads all of every file.
func Inspect(dir string, verify Progress) (Contents, error) {
	l, err := list(dir)
	if err != nil {
		return Contents{}, err
	}
	files, chains := l.all(), l.chains()
	if len(files) == 0 {
		return Contents{}, fmt.Errorf("%s is no archive, or has nothing yet", dir)
	}
	contents := Contents{Files: int64(len(files))}
	for _, c := range chains {
		contents.Spans = append(contents.Spans, c.Span)
	}
	if end := newest(files); len(chains) == 0 || !chains[len(chains)-1].has(end) {
		contents.Stranded = end.moment()
	}
	contents.Bytes = l.sizeOf(files...)
	if verify == nil {
		return contents, nil
	}
	var done int64
	for _, p := range files {
		size := l.sizeOf(p)
		err := l.withPieces(p, func(read, _ int64) error { return verify(done+read, contents.Bytes) }, func([]piece) error { return nil })
		// One that has gone was merged or pruned meanwhile.
		if done += size; err != nil && !errors.Is(err, os.ErrNotExist) {
			return Contents{}, err
		}
	}
	return contents, nil
}

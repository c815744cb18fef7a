package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heliograph-kv/heliograph/cluster/internal/iofunc"
	"github.com/heliograph-kv/heliograph/cluster/internal/store"
)

// Progress is told how far some reading has got, in bytes. Its error ends that.
type Progress func(done, total int64) error

func unwatched(_, _ int64) error { return nil }

func (p Progress) over(r io.Reader, total int64) io.Reader {
	var done int64
	return iofunc.Reader(func(data []byte) (int, error) {
		if err := p(done, total); err != nil {
			return 0, err
		}
		n, err := r.Read(data)
		done += int64(n)
		return n, err
	})
}

// Decrypt returns a backup as it was before any encryption.
func Decrypt(r io.Reader, identities []age.Identity) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	if start, _ := buffered.Peek(len(store.AgeMagic)); string(start) != store.AgeMagic { // The next read has the error.
		return buffered, nil
	}
	return decrypt(buffered, identities)
}

func decrypt(r io.Reader, identities []age.Identity) (io.Reader, error) {
	if len(identities) == 0 {
		return nil, store.ErrEncrypted
	}
	plain, err := age.Decrypt(r, identities...)
	if _, wrongKey := errors.AsType[*age.NoIdentityMatchError](err); wrongKey {
		return nil, errors.New("it is encrypted to none of the identities that were given")
	} else if err != nil {
		return nil, fmt.Errorf("it cannot be decrypted: %w", err)
	}
	return plain, nil
}

// Source is a backup's file, or a moment of an archive.
type Source struct {
	Path string
	// At is zero for an archive's end.
	At         time.Time
	Identities []age.Identity
}

// Scratch is where an archive is replayed. Dir is made if it is needed, and is removed afterwards.
type Scratch struct {
	FS         vfs.FS
	Dir        string
	CacheBytes int64
}

// Backup is a source that can be read any number of times.
type Backup struct {
	// Moment is set for an archive.
	Moment time.Time

	file interface {
		io.ReaderAt
		io.Closer
	}
	bytes      int64
	identities []age.Identity
	scratch    Scratch
}

// Open replays the source if it is an archive. A backup's file is not checked yet.
func (s Source) Open(scratch Scratch, progress Progress) (_ *Backup, err error) {
	info, err := os.Stat(s.Path)
	b := &Backup{identities: s.Identities, scratch: scratch}
	switch _, isOfArchive := parseName(filepath.Base(s.Path)); {
	case err != nil:
	case info.IsDir():
		err = b.replay(s, progress)
	case isOfArchive:
		err = errors.New("it is one file of an archive; give the archive's directory")
	case !s.At.IsZero():
		err = errors.New("a backup is of one moment; only an archive's directory lets you choose one")
	case !info.Mode().IsRegular():
		err = errors.New("a backup is read twice, so it must be a plain file")
	default:
		var file *os.File
		if file, err = os.Open(s.Path); err == nil {
			b.file, b.bytes = file, info.Size()
		}
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Reader returns the dump from its start.
func (b *Backup) Reader(progress Progress) (io.Reader, error) {
	return Decrypt(progress.over(io.NewSectionReader(b.file, 0, b.bytes), b.bytes), b.identities)
}

// Close removes what a replay has left.
func (b *Backup) Close() (err error) {
	if b.file != nil {
		err = b.file.Close()
	}
	return errors.Join(err, b.scratch.FS.RemoveAll(b.scratch.Dir))
}

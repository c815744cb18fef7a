package archive

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"os"

	"filippo.io/age"

	"github.com/heliograph-kv/heliograph/messages"
)

const (
	magic = "HELIOARC"
	// format is numbered as levels are.
	format = 2
)

// header begins a piece.
type header struct {
	Magic  [len(magic)]byte
	Format uint32
	Place
	Encrypted bool
	// Audience is a checksum of the recipients.
	Audience uint32
	// Site is its name, padded with zeros.
	Site   [64]byte
	SiteID uint64
	// These are the checksums of the entries at After and Last; 0 if unknown.
	AfterChecksum, LastChecksum uint32
	PayloadBytes                int64
	// Checksum is the SHA-256 of the payload, and then of the header with zeros here.
	Checksum [sha256.Size]byte
}

var headerBytes = int64(binary.Size(header{}))

func (h *header) site() string { return string(bytes.TrimRight(h.Site[:], "\x00")) }

func (h *header) cursor() *messages.LogCursor {
	return &messages.LogCursor{SiteId: h.SiteID, Index: h.Last, Checksum: h.LastChecksum}
}

// checksum goes on from the hash of the payload.
func (h header) checksum(sum hash.Hash) [sha256.Size]byte {
	clear(h.Checksum[:])
	_ = binary.Write(sum, binary.LittleEndian, h) // A hash never fails.
	return [sha256.Size]byte(sum.Sum(nil))
}

// writePiece fills an empty file with one piece. fill writes the payload, and may complete the header.
func writePiece(file *os.File, h *header, recipients []age.Recipient, fill func(io.Writer) error) error {
	sum, end := sha256.New(), io.NewOffsetWriter(file, headerBytes)
	if err := encrypting(io.MultiWriter(end, sum), recipients, fill); err != nil {
		return err
	}
	h.PayloadBytes, _ = end.Seek(0, io.SeekCurrent) // It only reports the offset.
	h.Magic, h.Format, h.Encrypted = [len(magic)]byte([]byte(magic)), format, len(recipients) > 0
	h.Audience = audienceOf(recipients)
	h.Checksum = h.checksum(sum)
	return binary.Write(io.NewOffsetWriter(file, 0), binary.LittleEndian, h)
}

// audienceOf tells apart only recipients that have a form in text, as age's own do.
func audienceOf(recipients []age.Recipient) (sum uint32) {
	for _, recipient := range recipients {
		sum++
		if named, ok := recipient.(fmt.Stringer); ok {
			sum += crc32.ChecksumIEEE([]byte(named.String()))
		}
	}
	return sum
}

func encrypting(w io.Writer, recipients []age.Recipient, fill func(io.Writer) error) error {
	if len(recipients) == 0 {
		return fill(w)
	}
	encrypted, err := age.Encrypt(w, recipients...)
	if err != nil {
		return err
	}
	if err := fill(encrypted); err != nil {
		return err
	}
	return encrypted.Close()
}

// piece is one whose checksum has been found right.
type piece struct {
	header
	payload *io.SectionReader
}

// open returns the payload as it was before any encryption.
func (p piece) open(identities []age.Identity, progress Progress) (io.Reader, error) {
	payload := progress.over(io.NewSectionReader(p.payload, 0, p.PayloadBytes), p.PayloadBytes)
	if !p.Encrypted {
		return payload, nil
	}
	return decrypt(payload, identities)
}

// spoilt is what is wrong with a file's own bytes.
type spoilt struct{ error }

func spoiltf(format string, args ...any) error { return spoilt{fmt.Errorf(format, args...)} }

// readPieces reads a file through, and refuses it unless it is whole and is what its name says.
func readPieces(file *os.File, named Place, progress Progress) (pieces []piece, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	r := bufio.NewReaderSize(progress.over(io.NewSectionReader(file, 0, info.Size()), info.Size()), 64<<10)
	for offset := int64(0); offset == 0 || offset < info.Size(); {
		h, err := readPiece(r, offset)
		if err != nil {
			return nil, err
		}
		if n := len(pieces); n > 0 && !h.follows(&pieces[n-1].header) {
			return nil, spoiltf("it is altered: the piece at byte %d is out of place", offset)
		}
		pieces = append(pieces, piece{h, io.NewSectionReader(file, offset+headerBytes, h.PayloadBytes)})
		offset += headerBytes + h.PayloadBytes
	}
	found := pieces[len(pieces)-1].Place
	if found.After = pieces[0].After; found != named {
		return nil, spoiltf("it is cut short, or has been renamed: what it holds belongs under the name %s", found.name())
	}
	return pieces, nil
}

func readPiece(r io.Reader, offset int64) (h header, err error) {
	sum := sha256.New()
	if err = binary.Read(r, binary.LittleEndian, &h); err == nil {
		switch {
		case string(h.Magic[:]) != magic && offset == 0:
			return h, spoiltf("it is not a file of a Heliograph archive")
		case string(h.Magic[:]) == magic && h.Format > format:
			return h, fmt.Errorf("it has format %d, and this release reads up to %d; use a newer release", h.Format, format)
		}
		_, err = io.CopyN(sum, r, h.PayloadBytes)
	}
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return h, spoiltf("it is cut short or altered: it ends within the piece at byte %d", offset)
	case err == nil && h.Checksum != h.checksum(sum):
		return h, spoiltf("it is altered: the piece at byte %d does not match its checksum", offset)
	}
	return h, err
}

func (h *header) follows(earlier *header) bool {
	return !h.IsBase && !earlier.IsBase && h.Archive == earlier.Archive && h.Run == earlier.Run && h.After == earlier.Last
}

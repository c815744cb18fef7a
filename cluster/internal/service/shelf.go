package service

import (
	"bytes"
	"container/list"
	"sync"
)

const (
	// A longer page, which only escapes or a large batch can make, is encoded once for each parcel.
	maxParcelBytes = 2 << 20
	// Parcels of up to lentBytes in all are written whole, and cannot be taken back meanwhile.
	// Others wait on the shelf, and are written in pieces.
	lentBytes, shelvedBytes = 8 << 20, 24 << 20
	// pieceBytes are all that a stalled reader is certain to hold.
	pieceBytes = 4 << 10
)

// parcel is what is left to send of an encoded page, or the next part of that.
type parcel struct {
	// skip bytes of the page have been sent before, and pageBytes counts them all.
	skip, pageBytes int
	// piece is being written.
	piece []byte
	lent  bool

	// Once the parcel is put on the shelf, these belong to that.
	rest      []byte
	heldBytes int
	place     *list.Element
}

func (p *parcel) add(data []byte) {
	unsent := data[min(len(data), max(0, p.skip-p.pageBytes)):]
	p.pageBytes += len(data)
	p.rest = append(p.rest, unsent[:min(len(unsent), maxParcelBytes-len(p.rest))]...)
}

// shelf bounds the pages that wait for their readers. It makes room by dropping those that
// have waited longest.
type shelf struct {
	mu            sync.Mutex
	lent, shelved int
	// parcels has the one that was last read from at the back.
	parcels list.List
}

// put takes a parcel, and gives it its first piece.
func (s *shelf) put(p *parcel) {
	if len(p.rest) <= pieceBytes {
		p.piece, p.rest = p.rest, nil
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.heldBytes = cap(p.rest); s.lent+p.heldBytes <= lentBytes {
		s.lent += p.heldBytes
		p.lent, p.piece, p.rest = true, p.rest, nil
		return
	}
	p.piece, p.rest = bytes.Clone(p.rest[:pieceBytes]), p.rest[pieceBytes:]
	p.place = s.parcels.PushBack(p)
	for s.shelved += p.heldBytes; s.shelved > shelvedBytes; {
		s.drop(s.parcels.Front().Value.(*parcel))
	}
}

// nextPiece returns nothing once the parcel has ended or been dropped.
func (s *shelf) nextPiece(p *parcel) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.place == nil {
		return nil
	}
	s.parcels.MoveToBack(p.place)
	n := copy(p.piece, p.rest)
	p.rest = p.rest[n:]
	return p.piece[:n]
}

func (s *shelf) remove(p *parcel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.lent {
		s.lent -= p.heldBytes
	} else if p.place != nil {
		s.drop(p)
	}
}

func (s *shelf) drop(p *parcel) {
	s.parcels.Remove(p.place)
	s.shelved -= p.heldBytes
	p.place, p.rest = nil, nil
}

package service

import (
	"container/list"
	"sync"
)

const (
	// A longer page, which only escapes or a large batch can make, is encoded once for each parcel.
	maxParcelBytes = 2 << 20
	chunkBytes     = 64 << 10
	// So many chunks are written whole, and cannot be taken back meanwhile. Others wait on
	// the shelf, and are written in pieces.
	maxLentChunks, maxShelvedChunks = 128, 256
	// pieceBytes are all that a stalled reader is certain to hold.
	pieceBytes = 4 << 10
)

// chunk is a part of a parcel. They are reused, since a crowd of slow readers drops so many
// that the garbage would outweigh what is kept.
type chunk struct {
	bytes        [chunkBytes]byte
	sent, filled int
}

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

func (c *chunk) spare() {
	c.sent, c.filled = 0, 0
	spareChunks.Put(c)
}

// parcel is what is left to send of an encoded page, or the next part of that.
type parcel struct {
	// skip bytes of the page have been sent before, and pageBytes counts them all.
	skip, pageBytes int
	// One of these is being written.
	piece []byte
	lent  *chunk

	// Once the parcel is put on the shelf, these belong to that.
	rest  []*chunk
	place *list.Element
}

func (p *parcel) add(data []byte) {
	within := func(offset int) int { return min(len(data), max(0, offset-p.pageBytes)) }
	kept := data[within(p.skip):within(p.skip+maxParcelBytes)]
	p.pageBytes += len(data)
	for len(kept) > 0 {
		if len(p.rest) == 0 || p.rest[len(p.rest)-1].filled == chunkBytes {
			p.rest = append(p.rest, spareChunks.Get().(*chunk))
		}
		last := p.rest[len(p.rest)-1]
		n := copy(last.bytes[last.filled:], kept)
		last.filled, kept = last.filled+n, kept[n:]
	}
}

// shelf bounds the pages that wait for their readers. It makes room by dropping those that
// have waited longest.
type shelf struct {
	mu                        sync.Mutex
	lentChunks, shelvedChunks int
	// parcels has the one that was last read from at the back.
	parcels list.List
}

// put takes a parcel, and returns its first piece, so that its reader always gets on.
func (s *shelf) put(p *parcel) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.place = s.parcels.PushBack(p)
	s.shelvedChunks += len(p.rest)
	first := s.cut(p)
	for s.shelvedChunks > maxShelvedChunks {
		s.drop(s.parcels.Front().Value.(*parcel))
	}
	return first
}

// nextPiece takes back the last one. It returns nothing once the parcel has ended or been dropped.
func (s *shelf) nextPiece(p *parcel) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takeBack(p)
	return s.cut(p)
}

func (s *shelf) remove(p *parcel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.takeBack(p); p.place != nil {
		s.drop(p)
	}
}

func (s *shelf) cut(p *parcel) (piece []byte) {
	if len(p.rest) == 0 {
		return nil
	}
	s.parcels.MoveToBack(p.place)
	c := p.rest[0]
	if piece = c.bytes[c.sent:c.filled]; len(piece) > pieceBytes && s.lentChunks < maxLentChunks {
		s.lentChunks++
		p.lent = c
	} else {
		p.piece = append(p.piece[:0], piece[:min(len(piece), pieceBytes)]...)
		if piece, c.sent = p.piece, c.sent+len(p.piece); c.sent < c.filled {
			return piece
		}
		c.spare()
	}
	p.rest[0], p.rest = nil, p.rest[1:]
	s.shelvedChunks--
	return piece
}

func (s *shelf) takeBack(p *parcel) {
	if p.lent != nil {
		p.lent.spare()
		p.lent = nil
		s.lentChunks--
	}
}

func (s *shelf) drop(p *parcel) {
	s.parcels.Remove(p.place)
	s.shelvedChunks -= len(p.rest)
	for _, c := range p.rest {
		c.spare()
	}
	p.place, p.rest = nil, nil
}

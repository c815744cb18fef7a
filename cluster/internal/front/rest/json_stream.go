package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
)

const jsonPieceBytes = 64 << 10

// jsonStream is a JSON reply of any length, sent in pieces.
type jsonStream struct {
	to    io.Writer
	piece bytes.Buffer
	begun bool
	// err is the first failure, after which nothing is sent.
	err error
}

// streamJSON answers with what produce writes. A failure within the first piece
// is a problem; a later one breaks the connection.
func streamJSON(w http.ResponseWriter, produce func(*jsonStream) error) error {
	w.Header().Set("Content-Type", "application/json")
	out := &jsonStream{to: front.Paced(w)}
	switch err := cmp.Or(produce(out), out.err); {
	case err == nil:
		out.text("\n")
		out.send()
	case !out.begun:
		return err
	default:
		front.BreakOff(w)
	}
	return nil
}

func (s *jsonStream) text(text string) { s.piece.WriteString(text) }

func (s *jsonStream) value(value any) { s.add(value, 0) }

// fields writes an object without its braces.
func (s *jsonStream) fields(object any) { s.add(object, 1) }

func (s *jsonStream) add(value any, trim int) {
	encoded, err := json.Marshal(value)
	if s.err = cmp.Or(s.err, err); s.err != nil {
		return
	}
	if s.piece.Write(encoded[trim : len(encoded)-trim]); s.piece.Len() >= jsonPieceBytes {
		s.send()
	}
}

func (s *jsonStream) send() {
	s.begun = true
	_, s.err = s.piece.WriteTo(s.to)
}

package service

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
)

// stalledReader takes nothing until it is let go, and then compares what it gets.
type stalledReader struct {
	resume <-chan struct{}
	want   []byte
	wrong  bool
}

func (r *stalledReader) BeginPage() {}

func (r *stalledReader) EndPage() bool { return true }

func (r *stalledReader) Write(data []byte) (int, error) {
	<-r.resume
	var same bool
	r.want, same = bytes.CutPrefix(r.want, data)
	r.wrong = r.wrong || !same
	return len(data), nil
}

func TestStalledReadersHoldNoMoreThanTheShelfAndMissNothing(t *testing.T) {
	page := make([]byte, 2*maxParcelBytes+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(page) // It never fails.
	synctest.Test(t, func(t *testing.T) {
		shared, resume := newBudgets(), make(chan struct{})
		var readers sync.WaitGroup
		for range 30 {
			readers.Go(func() {
				reader := &stalledReader{resume: resume, want: page}
				s := &Stream{outlet: reader, budgets: shared}
				_, _ = s.Write(page[:3])
				err := s.relay(t.Context(), model.Rows, func() error {
					_, err := s.Write(page[3:])
					return err
				})
				if err != nil || reader.wrong || len(reader.want) > 0 {
					t.Errorf("wrong bytes: %v; %d missing; %v", reader.wrong, len(reader.want), err)
				}
			})
		}
		synctest.Wait()
		if held := shared.shelf.lentChunks + shared.shelf.shelvedChunks; held > maxLentChunks+maxShelvedChunks || len(shared.rows.all) > 0 {
			t.Errorf("they hold %d chunks and %d turns", held, len(shared.rows.all))
		}
		close(resume)
		readers.Wait()
		if held := shared.shelf.lentChunks + shared.shelf.shelvedChunks; held != 0 {
			t.Errorf("%d chunks are still held", held)
		}
	})
}

func TestNothingFollowsAPageThatCouldNotBeFinished(t *testing.T) {
	resume, page := make(chan struct{}), make([]byte, maxParcelBytes+1)
	close(resume)
	for name, second := range map[string]func(*Stream) error{
		"gone":    func(*Stream) error { return model.ErrTrimmed },
		"shorter": func(*Stream) error { return nil },
	} {
		reader := &stalledReader{resume: resume, want: page}
		s := &Stream{outlet: reader, budgets: newBudgets()}
		err := s.relay(t.Context(), model.Changes, func() error {
			if s.Begun() {
				return second(s)
			}
			_, err := s.Write(page)
			return err
		})
		_, _ = s.Write([]byte("farewell"))
		if !errors.Is(err, errBrokenOff) || s.Flush() == nil || reader.wrong {
			t.Errorf("%s: got %v; more was sent: %v", name, err, reader.wrong)
		}
	}
}

func TestReadersOfLargePagesLeaveTurnsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, encoded := newBudgets(), make(chan struct{})
		defer close(encoded)
		open := func() *Stream { return &Stream{outlet: &stalledReader{resume: encoded}, budgets: shared} }
		for range 2 * changeTurns {
			s := open()
			s.large = true
			go func() { _ = s.relay(t.Context(), model.Changes, func() error { <-encoded; return nil }) }()
		}
		synctest.Wait()
		if err := open().relay(t.Context(), model.Changes, func() error { return model.ErrEnough }); !errors.Is(err, model.ErrEnough) {
			t.Errorf("the small page got no turn: %v", err)
		}
	})
}

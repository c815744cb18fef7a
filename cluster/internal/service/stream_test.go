package service

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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

func TestACrowdHoldsUpNoOtherKindOfReader(t *testing.T) {
	for name, crowd := range map[string]Stream{"large pages": {tree: "t", large: true}, "another tree": {tree: "other"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const crowded, pageTime = 100, time.Second
				shared, began := newBudgets(), time.Now()
				read := func(s Stream) {
					s.outlet, s.budgets = new(stalledReader), shared
					_ = s.relay(t.Context(), model.Changes, func() error { time.Sleep(pageTime); return nil }) // It writes nothing.
				}
				var readers sync.WaitGroup
				defer readers.Wait()
				for range crowded {
					readers.Go(func() { read(crowd) })
				}
				synctest.Wait()
				if read(Stream{tree: "t"}); time.Since(began) > 2*pageTime {
					t.Errorf("a page took %v", time.Since(began))
				}
			})
		})
	}
}

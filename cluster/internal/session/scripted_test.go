package session_test

import (
	"context"
	"errors"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

// scripted is a service's session over a node whose every call waits for the test to
// answer it. The tests run in synctest bubbles, so seconds pass at once and a leak fails them.
type scripted struct {
	*service.Caller
	t     *testing.T
	calls chan *received
	pages chan *messages.WatchPage

	mu      sync.Mutex
	route   model.Route
	status  kv.Status
	service *service.Service
	cursor  model.Cursor
	watched *messages.WatchRequest
}

type received struct {
	*messages.Call
	reply chan *messages.Reply
}

func script(t *testing.T, maxPendingBytes int64, test func(*testing.T, *scripted)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scripted{t: t, calls: make(chan *received), pages: make(chan *messages.WatchPage), route: model.Route{Clock: 100}}
		s.service = service.New(service.Config{Node: site{s}, PendingBytes: maxPendingBytes, Status: func(context.Context) (kv.Status, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.status, nil
		}})
		s.Caller = s.service.Host()
		defer s.Close()
		test(t, s)
	})
}

// Close closes the session.
func (s *scripted) Close() { s.service.Close() }

func (s *scripted) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// next returns the next call, letting time pass until it comes.
func (s *scripted) next() *received { return <-s.calls }

// sent returns the calls that are made without any time passing.
func (s *scripted) sent() (calls []*received) {
	for {
		synctest.Wait()
		select {
		case call := <-s.calls:
			calls = append(calls, call)
		default:
			return calls
		}
	}
}

// refuseUntil answers every call with code until the caller has its outcome.
func (s *scripted) refuseUntil(done <-chan written, code messages.Code, reason string) (written, int) {
	for attempts := 0; ; attempts++ {
		select {
		case w := <-done:
			return w, attempts
		case call := <-s.calls:
			call.reply <- &messages.Reply{Code: code, Reason: reason}
		}
	}
}

func (r *received) answer(code messages.Code) { r.reply <- &messages.Reply{Code: code} }

func (r *received) apply(exceptions ...*messages.WriteException) {
	r.reply <- &messages.Reply{Copies: 2, Result: &messages.BatchResult{FirstTime: 1000, Writer: 7, Exceptions: exceptions}}
}

func (r *received) keys() (keys []string) {
	for _, write := range r.GetBatch().GetWrites() {
		keys = append(keys, string(write.Ops[0].Key))
	}
	return keys
}

type written struct {
	model.Result
	err error
}

func start(call func() (model.Result, error)) <-chan written {
	done := make(chan written, 1)
	go func() {
		result, err := call()
		done <- written{result, err}
	}()
	synctest.Wait()
	return done
}

func (s *scripted) write(ctx context.Context, op *messages.Op, minCopies int) <-chan written {
	return start(func() (model.Result, error) {
		return s.Write(ctx, &messages.Write{Tree: "t", Ops: []*messages.Op{op}}, minCopies)
	})
}

func (s *scripted) put(ctx context.Context, key string) <-chan written {
	return s.write(ctx, &messages.Op{Key: []byte(key)}, 0)
}

// fillLanes starts writes until one has to wait, and returns the calls in flight.
func (s *scripted) fillLanes() (inFlight []*received) {
	for {
		ctx, cancel := context.WithCancel(s.t.Context())
		done := s.put(ctx, "filler")
		calls := s.sent()
		if len(calls) == 0 {
			cancel()
			<-done
			return inFlight
		}
		s.t.Cleanup(cancel)
		inFlight = append(inFlight, calls...)
	}
}

// wantError also checks that err says either "not applied" or "unknown", never both.
func wantError(t *testing.T, err error, wanted ...error) {
	t.Helper()
	for _, want := range wanted {
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	for _, certain := range []error{model.ErrUnavailable, model.ErrOverloaded, model.ErrNoSpace, model.ErrRefused} {
		if errors.Is(err, model.ErrUnknownOutcome) && errors.Is(err, certain) {
			t.Fatalf("%v is both unknown and certain", err)
		}
	}
}

type site struct{ s *scripted }

func (v site) Call(ctx context.Context, call *messages.Call) *messages.Reply {
	r := &received{call, make(chan *messages.Reply, 1)}
	select {
	case v.s.calls <- r:
	case <-ctx.Done():
	}
	select {
	case reply := <-r.reply:
		return reply
	case <-ctx.Done():
		return &messages.Reply{Code: messages.Code_UNKNOWN_OUTCOME}
	}
}

func (v site) Route() model.Route {
	v.s.mu.Lock()
	defer v.s.mu.Unlock()
	return v.s.route
}

func (site) Get(key *messages.ReadKey) (*messages.KeyValue, error) {
	return &messages.KeyValue{Value: key.Key, Time: 1}, nil
}

// Watch passes on the test's pages. A nil one breaks it.
func (v site) Watch(ctx context.Context, request *messages.WatchRequest, _ model.Relay, page func(*messages.WatchPage) bool) error {
	v.s.set(func() { v.s.watched = request })
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-v.s.pages:
			if next == nil {
				return errors.New("the state is being replaced")
			}
			if !page(next) {
				return nil
			}
		}
	}
}

func (v site) Scan(*messages.KeyRange) (model.Cursor, error) { return v.s.cursor, nil }
func (site) Endpoints() []*messages.Endpoint                 { return nil }
func (site) Trees() ([]*messages.TreeInfo, error)            { return nil, nil }

func (site) Lookup(*messages.LookupRequest) (*messages.Lookup, error) {
	return new(messages.Lookup), nil
}

func (site) Backup(w io.Writer, _ *messages.BackupRequest, _ time.Time, _ model.Relay) error {
	if _, err := w.Write([]byte("the first half")); err != nil {
		return err
	}
	return errors.New("the disk failed")
}

func (site) Changes(model.ChangeQuery) (*model.ChangePage, error) { return nil, errors.ErrUnsupported }

func (site) Follow(string) (model.Follower, <-chan struct{}, error) {
	return nil, nil, errors.ErrUnsupported
}

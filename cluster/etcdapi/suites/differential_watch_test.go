package suites

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
)

const maxStreams = 6

// streamPair is the same watches at both servers.
type streamPair struct {
	etcd, ours *stream
	// latestStart is the furthest revision that a watch has waited for.
	latestStart int64
}

// stream keeps what its watches have been sent. How that was cut into replies may differ.
type stream struct {
	c       *comparison
	client  pb.Watch_WatchClient
	close   context.CancelFunc
	replies chan *pb.WatchResponse
	live    map[int64]bool
	// events are by watch, and answers are the replies to creates and cancels.
	events  map[int64][]*mvccpb.Event
	answers []*pb.WatchResponse
	// whole is each watch's last revision that no fragment is to add to.
	whole    map[int64]int64
	progress int64
}

func (c *comparison) openStream(at server) *stream {
	ctx, cancel := context.WithCancel(c.Context())
	client, err := pb.NewWatchClient(at.conn).Watch(ctx)
	check(c.T, err)
	s := &stream{c: c, client: client, close: cancel, replies: make(chan *pb.WatchResponse, 1<<16), live: map[int64]bool{}, events: map[int64][]*mvccpb.Event{}, whole: map[int64]int64{}}
	go func() {
		defer close(s.replies)
		for reply, err := client.Recv(); err == nil; reply, err = client.Recv() {
			s.replies <- reply
		}
	}()
	return s
}

// until takes replies until done, and calls nudge, which may be nil, while none comes.
func (s *stream) until(what string, nudge func(), done func() bool) {
	for began := time.Now(); !done(); {
		select {
		case reply, open := <-s.replies:
			if !open {
				s.c.Fatalf("the stream ended before %s", what)
			}
			s.take(reply)
		case <-time.After(5 * time.Millisecond):
			if time.Since(began) > time.Minute {
				s.c.Fatalf("waited a minute for %s", what)
			} else if nudge != nil {
				nudge()
			}
		}
	}
}

func (s *stream) take(reply *pb.WatchResponse) {
	switch id := reply.WatchId; {
	case reply.Created || reply.Canceled:
		if s.answers = append(s.answers, reply); reply.Canceled {
			delete(s.live, id)
		} else {
			s.live[id], s.whole[id] = true, 0
		}
	case len(reply.Events) == 0:
		s.progress = reply.Header.Revision
	case reply.Events[0].Kv.ModRevision <= s.whole[id]:
		s.c.Fatalf("watch %d got revision %d after the whole of %d", id, reply.Events[0].Kv.ModRevision, s.whole[id])
	default:
		if s.events[id] = append(s.events[id], reply.Events...); !reply.Fragment {
			s.whole[id] = reply.Events[len(reply.Events)-1].Kv.ModRevision
		}
	}
}

// ask sends a request, and waits for so many answers.
func (s *stream) ask(request *pb.WatchRequest) {
	answers := len(s.answers) + 1
	check(s.c.T, s.client.Send(request))
	s.until("an answer", nil, func() bool { return len(s.answers) >= answers })
}

func cancelOf(id int64) *pb.WatchRequest {
	return &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CancelRequest{CancelRequest: &pb.WatchCancelRequest{WatchId: id}}}
}

// catchUp relies on a notice of progress coming after every event up to its revision.
func (s *stream) catchUp() {
	s.progress = 0
	nudge := func() {
		check(s.c.T, s.client.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_ProgressRequest{ProgressRequest: new(pb.WatchProgressRequest)}}))
	}
	nudge()
	s.until("a notice of progress", nudge, func() bool { return len(s.live) == 0 || s.progress >= s.c.revision })
}

func (c *comparison) changeWatches() {
	if len(c.streams) < maxStreams {
		c.streams = append(c.streams, &streamPair{etcd: c.openStream(c.etcd), ours: c.openStream(c.ours)})
	}
	i := c.IntN(len(c.streams))
	pair := c.streams[i]
	switch live := slices.Sorted(maps.Keys(pair.etcd.live)); {
	case len(live) > 4:
		c.compareStream(pair)
		pair.etcd.close()
		pair.ours.close()
		c.streams = slices.Delete(c.streams, i, i+1)
	case len(live) > 0 && c.oneIn(4):
		c.compareStream(pair)
		id := pick(&c.dice, live...)
		pair.etcd.ask(cancelOf(id))
		pair.ours.ask(cancelOf(id))
	default:
		c.createWatch(pair)
	}
}

func (c *comparison) createWatch(pair *streamPair) {
	r := c.watchRequest()
	request := &pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: r}}
	asked := len(pair.etcd.answers)
	for _, s := range []*stream{pair.etcd, pair.ours} {
		s.ask(request)
		if created := s.answers[asked]; !created.Canceled && r.StartRevision > 0 && r.StartRevision < c.compacted {
			s.until("a compacted watch to be cancelled", nil, func() bool { return len(s.answers) > asked+1 })
			// etcd keeps such a watch, and sends no progress, until the client cancels it too.
			if s == pair.etcd {
				s.ask(cancelOf(created.WatchId))
				s.answers = s.answers[:asked+2]
			}
		}
	}
	pair.latestStart = max(pair.latestStart, r.StartRevision)
}

func (c *comparison) compareStreams() {
	for _, pair := range c.streams {
		c.compareStream(pair)
	}
}

func (c *comparison) compareStream(pair *streamPair) {
	// No progress is sent while a watch waits for its revision.
	for c.revision < pair.latestStart {
		c.both(pb.KV_Put_FullMethodName, "kv/put", &pb.PutRequest{Key: []byte("c")}, new(pb.PutResponse))
	}
	pair.etcd.catchUp()
	pair.ours.catchUp()
	for _, s := range []*stream{pair.etcd, pair.ours} {
		for _, answer := range s.answers {
			// The revision in the answer to a cancel is how far its stream has come.
			if answer.Canceled && !answer.Created && answer.CompactRevision == 0 {
				answer.Header = nil
			}
		}
	}
	diffs := []string{difference(pair.etcd.answers, pair.ours.answers)}
	for _, id := range slices.AppendSeq(slices.Collect(maps.Keys(pair.etcd.events)), maps.Keys(pair.ours.events)) {
		diffs = append(diffs, difference(pair.etcd.events[id], pair.ours.events[id]))
	}
	if diff := strings.Join(diffs, ""); diff != "" {
		c.Fatalf("a stream of watches, at revision %d and compacted to %d, -etcd +ours:\n%.6000s", c.revision, c.compacted, diff)
	}
	for _, events := range pair.etcd.events {
		c.outcomes["Watch event"] += len(events)
	}
	for _, s := range []*stream{pair.etcd, pair.ours} {
		s.answers = nil
		clear(s.events)
	}
}

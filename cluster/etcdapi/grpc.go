package etcdapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	// maxMessageBytes is etcd's: the largest request, and some room for gRPC.
	maxMessageBytes = 2 << 20
	// A request's size is not known until it has been read, so only so many are read at once. One that
	// is slow gives up its turn, and in the end its connection.
	receivingAtOnce, receivingOnOneConnection = 64, 16
	receivingTurn, receivingTimeout           = time.Second, 15 * time.Second
	// streamWindowBytes is what a client may send on a stream that nobody reads yet.
	streamWindowBytes = 64 << 10
	// workers keep their grown stacks from one call to the next.
	workers = 512
)

func newGRPCServer(s *Server) *grpc.Server {
	receiving := make(chan struct{}, receivingAtOnce)
	return grpc.NewServer(
		// A stream's handler runs before the request is read, so every call is taken as one.
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return s.serveGRPC(stream, receiving) }),
		grpc.Creds(greeted{}), grpc.ForceServerCodecV2(codec{}), grpc.WaitForHandlers(true),
		grpc.MaxRecvMsgSize(maxMessageBytes), grpc.MaxHeaderListSize(service.SmallMessageBytes), grpc.MaxConcurrentStreams(2*maxCalls),
		grpc.StaticStreamWindowSize(streamWindowBytes), grpc.StaticConnWindowSize(maxMessageBytes), grpc.NumStreamWorkers(workers),
		grpc.ConnectionTimeout(greetingTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 4 * time.Second, PermitWithoutStream: true}),
	)
}

func (s *Server) serveGRPC(stream grpc.ServerStream, receiving chan struct{}) error {
	ctx := stream.Context()
	name, _ := grpc.Method(ctx)
	m, known := methods[name]
	if !known {
		return status.Errorf(codes.Unimplemented, "etcd's protocol has no method %.80q", name)
	}
	from, _ := peer.FromContext(ctx)
	w := &grpcWire{stream: stream, connection: from.AuthInfo.(*connection), receiving: receiving}
	w.connection.count(1)
	defer w.connection.count(-1)

	credentials := service.Credentials{Chains: w.connection.chains, Address: w.connection.address}
	for _, key := range [...]string{rpctypes.TokenFieldNameGRPC, rpctypes.TokenFieldNameSwagger} {
		if tokens := metadata.ValueFromIncomingContext(ctx, key); len(tokens) > 0 && !credentials.HasToken {
			credentials.Token, credentials.HasToken = bareToken(tokens[0]), true
		}
	}
	c := s.newCall(ctx, w, credentials)
	c.requiresLeader = slices.Contains(metadata.ValueFromIncomingContext(ctx, rpctypes.MetadataRequireLeaderKey), rpctypes.MetadataHasLeader)
	return c.serve(m)
}

// grpcWire is the [wire] of a gRPC call.
type grpcWire struct {
	stream     grpc.ServerStream
	connection *connection
	receiving  chan struct{}
}

func (w *grpcWire) receiveNext(request proto.Message) error {
	in := incoming{request: request}
	if err := w.stream.RecvMsg(&in); err != nil {
		return err
	}
	return in.err
}

func (w *grpcWire) receiveOnly(c *call, request proto.Message) (sizeBytes int, err error) {
	in := incoming{request: request}
	if err := w.receiveInTurn(c, &in); err != nil || in.err != nil || in.undecoded == nil {
		return in.sizeBytes, cmp.Or(err, in.err)
	}
	if err := c.caller.AwaitOps(c.ctx, in.ops); err != nil {
		return 0, err
	}
	return in.sizeBytes, decode(in.undecoded, request)
}

func (w *grpcWire) receiveInTurn(c *call, in *incoming) error {
	if err := take(c.ctx, w.connection.receiving); err != nil {
		return err
	}
	defer func() { <-w.connection.receiving }()
	if err := take(c.ctx, w.receiving); err != nil {
		return err
	}
	// The turn is given up by the timer or else here.
	var arrived atomic.Bool
	slow := time.AfterFunc(receivingTurn, func() {
		<-w.receiving
		time.AfterFunc(receivingTimeout, func() {
			if !arrived.Load() {
				w.connection.Close()
			}
		})
	})
	err := w.stream.RecvMsg(in)
	if arrived.Store(true); slow.Stop() {
		defer func() { <-w.receiving }()
	}
	switch {
	case errors.Is(err, io.EOF):
		return status.Error(codes.InvalidArgument, "the call has no request")
	case err != nil:
		return err
	}
	return c.caller.AwaitRequest(c.ctx, int64(in.sizeBytes))
}

func take(ctx context.Context, turns chan struct{}) error {
	select {
	case turns <- struct{}{}:
		return nil
	default:
	}
	select {
	case turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// send returns before gRPC has written the reply. gRPC frees each piece once it has, which tells the parcel.
func (w *grpcWire) send(c *call, reply proto.Message) (*parcel, error) {
	encoded, err := proto.Marshal(reply)
	if err != nil {
		return nil, err
	}
	if mem.IsBelowBufferPoolingThreshold(len(encoded)) {
		return nil, w.stream.SendMsg(mem.BufferSlice{mem.SliceBuffer(encoded)})
	}
	p := c.server.outbox.post(len(encoded), func() { w.connection.Close() }, &w.connection.closed)
	var pieces mem.BufferSlice
	for len(encoded) > 0 {
		// gRPC does not tell of a small piece, so the last takes in what would be one.
		size := len(encoded)
		if size >= 2*pieceBytes {
			size = pieceBytes
		}
		pieces, encoded = append(pieces, mem.NewBuffer(new(encoded[:size]), piecesOf{p})), encoded[size:]
	}
	// gRPC never frees what is queued for a stream that has just been reset.
	if err := cmp.Or(w.stream.SendMsg(pieces), w.stream.Context().Err()); err != nil {
		p.finish()
		return nil, err
	}
	return p, nil
}

// piecesOf is the [mem.BufferPool] that a parcel's pieces go back to.
type piecesOf struct{ *parcel }

func (piecesOf) Get(length int) *[]byte { return new(make([]byte, length)) }
func (p piecesOf) Put(piece *[]byte)    { p.sent(len(*piece)) }

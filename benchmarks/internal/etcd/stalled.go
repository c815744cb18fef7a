package etcd

import (
	"context"
	"errors"
	"fmt"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Staller makes calls whose replies wait to be read, each on a connection of a few.
type Staller struct {
	connections []*grpc.ClientConn
	calls       int
}

// NewStaller does not wait for its connections.
func NewStaller(address string, connections int) (*Staller, error) {
	s := &Staller{}
	for range connections {
		// A fixed window, or gRPC would take megabytes of each reply off the server's hands.
		connection, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStaticStreamWindowSize(64<<10), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
		if err != nil {
			s.Close()
			return nil, err
		}
		s.connections = append(s.connections, connection)
	}
	return s, nil
}

// Close ends every call.
func (s *Staller) Close() {
	for _, connection := range s.connections {
		connection.Close()
	}
}

func (s *Staller) next() *grpc.ClientConn {
	s.calls++
	return s.connections[s.calls%len(s.connections)]
}

// Watch opens a stream that watches one key, and reads no event.
func (s *Staller) Watch(ctx context.Context, key string) error {
	stream, err := pb.NewWatchClient(s.next()).Watch(ctx)
	if err != nil {
		return err
	}
	create := &pb.WatchRequest_CreateRequest{CreateRequest: &pb.WatchCreateRequest{Key: []byte(key), PrevKv: true}}
	sendErr := stream.Send(&pb.WatchRequest{RequestUnion: create})
	created, err := stream.Recv()
	if created.GetCanceled() {
		return fmt.Errorf("a watch was refused: %s", created.CancelReason)
	}
	return errors.Join(sendErr, err)
}

// List asks for every key, and reads none.
func (s *Staller) List(ctx context.Context) error {
	stream, err := s.next().NewStream(ctx, &grpc.StreamDesc{}, pb.KV_Range_FullMethodName)
	if err != nil {
		return err
	}
	return stream.SendMsg(&pb.RangeRequest{Key: []byte{0}, RangeEnd: []byte{0}})
}

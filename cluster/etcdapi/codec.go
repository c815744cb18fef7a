package etcdapi

import (
	"bytes"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// incoming is a request, as the codec leaves it.
type incoming struct {
	request   proto.Message
	sizeBytes int
	// undecoded is a transaction that must first wait for the budget of operations.
	undecoded []byte
	ops       int
	// err is kept from gRPC, which would call it an internal one.
	err error
}

// codec passes on replies that have been encoded, and counts a transaction's operations before it decodes them.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(reply any) (mem.BufferSlice, error) { return reply.(mem.BufferSlice), nil }

func (codec) Unmarshal(data mem.BufferSlice, into any) error {
	in, whole := into.(*incoming), data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	in.sizeBytes = whole.Len()
	if _, isTxn := in.request.(*pb.TxnRequest); isTxn {
		in.ops = countTxnOps(whole.ReadOnlyData(), maxTxnOps)
	}
	switch {
	case in.ops > model.MaxBatchOps:
		in.err = rpctypes.ErrGRPCTooManyOps
	case in.ops > service.FewOps:
		in.undecoded = bytes.Clone(whole.ReadOnlyData())
	default:
		in.err = decode(whole.ReadOnlyData(), in.request)
	}
	return nil
}

func decode(encoded []byte, request proto.Message) error {
	if err := proto.Unmarshal(encoded, request); err != nil {
		return status.Errorf(codes.InvalidArgument, "the request is not the message that this method takes: %v", err)
	}
	return nil
}

// countTxnOps counts an encoded transaction's compares and operations, since two bytes can become a hundred.
func countTxnOps(txn []byte, depthLeft int) (count int) {
	const compareField, nestedTxnField = 1, 4
	if depthLeft < 0 {
		return model.MaxBatchOps + 1
	}
	eachField(txn, func(field protowire.Number, op []byte) {
		if count++; field == compareField {
			return
		}
		eachField(op, func(field protowire.Number, nested []byte) {
			if field == nestedTxnField && count <= model.MaxBatchOps {
				count += countTxnOps(nested, depthLeft-1)
			}
		})
	})
	return count
}

// eachField visits the fields that may be messages, as far as the encoding is sound.
func eachField(message []byte, visit func(protowire.Number, []byte)) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return
		}
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			visit(number, value)
		}
		message = message[size:]
	}
}

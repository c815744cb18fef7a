package rpc

import (
	"fmt"
	"iter"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// The repeated fields of requests. They are counted before they are decoded, since
// two bytes on the wire can become a hundred in memory.
const (
	batchWritesField     protowire.Number = 4
	batchLinkStepField   protowire.Number = 7
	batchUpkeepField     protowire.Number = 8
	writeOpsField        protowire.Number = 2
	writeTreesField      protowire.Number = 5
	readKeysField        protowire.Number = 1
	lookupConflictsField protowire.Number = 4
)

const maxQueryBytes = 2 * model.MaxGlobs * model.MaxTreeNameBytes

var (
	errMalformed = front.Invalid("the request is not the protobuf message that this route takes")
	// A newer client's option must fail, rather than be dropped in silence.
	errUnknownFields = front.Invalid("the request uses something that this node's release lacks; upgrade the node")
)

type decodable interface {
	proto.Message
	UnmarshalVTUnsafe([]byte) error
}

// decode leaves message pointing into body.
func decode(body []byte, message decodable) error {
	if message.UnmarshalVTUnsafe(body) != nil {
		return errMalformed
	}
	if hasUnknownFields(message) {
		return errUnknownFields
	}
	return nil
}

// readMessage reads a small request.
func readMessage(w http.ResponseWriter, r *front.Request, message decodable) error {
	body, err := front.ReadBody(w, r, "the request", service.SmallMessageBytes)
	if err != nil {
		return err
	}
	return decode(body, message)
}

func decodeBatch(r *front.Request, body []byte) (*messages.Batch, error) {
	// A link's step is refused before it is decoded, since it has repeated fields of its own.
	if steps, _ := countFields(body, batchLinkStepField); steps > 0 {
		return nil, model.ErrLinkStep
	}
	if steps, _ := countFields(body, batchUpkeepField); steps > 0 {
		return nil, model.ErrUpkeep
	}
	ops := 0
	for write, wellFormed := range fields(body, batchWritesField) {
		own, writeWellFormed := countFields(write, writeOpsField)
		if trees, _ := countFields(write, writeTreesField); !wellFormed || !writeWellFormed || trees > own {
			return nil, errMalformed
		}
		if ops += max(own, 1); ops > model.MaxBatchOps {
			return nil, fmt.Errorf("%w: the request has more than the limit of %d operations", model.ErrTooLarge, model.MaxBatchOps)
		}
	}
	if err := r.Caller.AwaitOps(r.Context(), ops); err != nil {
		return nil, err
	}
	batch := new(messages.Batch)
	if err := decode(body, batch); err != nil {
		return nil, err
	}
	if hasUnknownFields(batch.Fence) {
		return nil, errUnknownFields
	}
	for _, write := range batch.Writes {
		if hasUnknownFields(write) || slices.ContainsFunc(write.Ops, opHasUnknownFields) ||
			slices.ContainsFunc(write.Trees, func(tree *messages.TreeRef) bool { return hasUnknownFields(tree) }) {
			return nil, errUnknownFields
		}
	}
	return batch, nil
}

// keysRequest has its keys in readKeysField.
type keysRequest interface {
	decodable
	GetKeys() []*messages.ReadKey
}

func readKeys(w http.ResponseWriter, r *front.Request, request keysRequest) error {
	body, err := front.ReadBody(w, r, "the request", rpcwire.MaxRequestBytes)
	if err != nil {
		return err
	}
	keys, wellFormed := countFields(body, readKeysField)
	if !wellFormed {
		return errMalformed
	}
	queryBytes := 0
	for query := range fields(body, lookupConflictsField) {
		if queryBytes += len(query); queryBytes > maxQueryBytes {
			return fmt.Errorf("%w: a query for conflicts has more than the limit of %d globs", model.ErrTooLarge, model.MaxGlobs)
		}
	}
	if keys > model.MaxMergedReads {
		return fmt.Errorf("%w: the request has more than the limit of %d keys", model.ErrTooLarge, model.MaxMergedReads)
	}
	if err := decode(body, request); err != nil {
		return err
	}
	for _, key := range request.GetKeys() {
		if hasUnknownFields(key) {
			return errUnknownFields
		}
	}
	return nil
}

func hasUnknownFields(message proto.Message) bool {
	return len(message.ProtoReflect().GetUnknown()) > 0
}

func opHasUnknownFields(op *messages.Op) bool {
	return hasUnknownFields(op) || op.IfVersion != nil && hasUnknownFields(op.IfVersion) || op.History != nil && hasUnknownFields(op.History)
}

// fields yields each value of a repeated message field with true. If the encoding is
// malformed, it ends by yielding false.
func fields(encoded []byte, wanted protowire.Number) iter.Seq2[[]byte, bool] {
	return func(yield func([]byte, bool) bool) {
		for len(encoded) > 0 {
			number, kind, size := protowire.ConsumeField(encoded)
			if size < 0 {
				yield(nil, false)
				return
			}
			if number == wanted && kind == protowire.BytesType {
				_, _, tagSize := protowire.ConsumeTag(encoded)
				if value, _ := protowire.ConsumeBytes(encoded[tagSize:]); !yield(value, true) {
					return
				}
			}
			encoded = encoded[size:]
		}
	}
}

func countFields(encoded []byte, wanted protowire.Number) (count int, wellFormed bool) {
	for _, ok := range fields(encoded, wanted) {
		if !ok {
			return 0, false
		}
		count++
	}
	return count, true
}

package etcdapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/binding"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/messages"
)

const (
	// importStep is how long either side may take over one request.
	importStep = time.Minute
	// A page of keys is made longer or shorter until it is about importPageBytes.
	firstPageKeys, maxPageKeys, importPageBytes = 16, 1024, 4 << 20
	importBatchBytes                            = 1 << 20
)

// Source is an etcd to import from.
type Source struct {
	// Endpoint is one member's HOST:PORT.
	Endpoint string
	// TLS is nil for a member that is not behind it.
	TLS *tls.Config
	// User and Password are for an etcd that has users.
	User, Password string
}

// Imported says how far an [Import] has come.
type Imported struct {
	Keys, Leases int
	// Revision is the tree's. It is etcd's, unless the tree had reached that before.
	Revision int64
}

// Import copies all the keys of an etcd into a history tree that has none, with their revisions and
// their leases, which get their whole TTL again. The past is not copied. Whatever uses that etcd must
// be stopped, and can then be started on this site.
//
// The tree cannot be read or written until an import has ended, so one that fails must be run again.
// progress, which may be nil, is called after each part.
func Import(ctx context.Context, from Source, to *kv.Client, tree string, progress func(Imported)) (Imported, error) {
	security := insecure.NewCredentials()
	if from.TLS != nil {
		security = credentials.NewTLS(from.TLS)
	}
	conn, err := grpc.NewClient("passthrough:///"+from.Endpoint, grpc.WithTransportCredentials(security), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), grpc.WithUnaryInterceptor(from.step))
	if err != nil {
		return Imported{}, fmt.Errorf("import from etcd at %s: %w", from.Endpoint, err)
	}
	defer conn.Close()
	i := &importer{
		keys: pb.NewKVClient(conn), leases: pb.NewLeaseClient(conn), progress: progress,
		site: binding.Of[binding.Site[kv.Status]](to), tree: tree, ttls: map[int64]int64{},
	}
	if ctx, err = from.signIn(ctx, conn); err == nil {
		err = i.run(ctx)
	}
	if err != nil {
		return i.Imported, fmt.Errorf("import into tree %.*q: %w", model.MaxTreeNameBytes+1, tree, err)
	}
	return i.Imported, nil
}

// step bounds one request to etcd, and says whose error it is.
func (s Source) step(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, importStep)
	defer cancel()
	if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
		return fmt.Errorf("etcd at %s: %s", s.Endpoint, status.Convert(err).Message())
	}
	return nil
}

func (s Source) signIn(ctx context.Context, conn *grpc.ClientConn) (context.Context, error) {
	if s.User == "" {
		return ctx, nil
	}
	reply, err := pb.NewAuthClient(conn).Authenticate(ctx, &pb.AuthenticateRequest{Name: s.User, Password: s.Password})
	return metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, reply.GetToken()), err
}

type importer struct {
	Imported
	keys     pb.KVClient
	leases   pb.LeaseClient
	site     binding.Site[kv.Status]
	tree     string
	progress func(Imported)
	// ttls has each lease that has been met, with 0 if it had ended.
	ttls map[int64]int64
}

func (i *importer) run(ctx context.Context) error {
	all := &pb.RangeRequest{Key: []byte{0}, RangeEnd: model.NoBound, Limit: firstPageKeys}
	page, err := i.keys.Range(ctx, all)
	if err != nil {
		return err
	}
	all.Revision = page.Header.GetRevision()
	if err := i.write(ctx, &messages.Op{Kind: messages.Op_BEGIN_IMPORT, History: &messages.HistoryOp{Revision: all.Revision}}); err != nil {
		return err
	}
	for {
		if err := i.store(ctx, page.Kvs); err != nil {
			return err
		}
		if !page.More || len(page.Kvs) == 0 {
			break
		}
		all.Key = slices.Concat(page.Kvs[len(page.Kvs)-1].Key, []byte{0})
		all.Limit = min(max(1, all.Limit*importPageBytes/int64(proto.Size(page))), 2*all.Limit, maxPageKeys)
		if page, err = i.keys.Range(ctx, all); err != nil {
			return err
		}
	}
	return i.finish(ctx, all.Revision)
}

// finish ends the import, unless a key has been put since it began. Deletes do not count, since leases make them.
func (i *importer) finish(ctx context.Context, revision int64) error {
	later, err := i.keys.Range(ctx, &pb.RangeRequest{Key: []byte{0}, RangeEnd: model.NoBound, MinModRevision: revision + 1, KeysOnly: true, Limit: 1})
	if err != nil {
		return err
	}
	if len(later.Kvs) > 0 {
		return fmt.Errorf("%w: the key %.200q was put in etcd meanwhile; stop all that uses it, and import again", model.ErrRefused, later.Kvs[0].Key)
	}
	if err := i.renewLeases(ctx); err != nil {
		return err
	}
	return i.write(ctx, &messages.Op{Kind: messages.Op_END_IMPORT})
}

// renewLeases gives each lease its whole TTL, and brings those that have no key.
func (i *importer) renewLeases(ctx context.Context) error {
	listed, err := i.leases.LeaseLeases(ctx, new(pb.LeaseLeasesRequest))
	for _, lease := range listed.GetLeases() {
		if _, err := i.ttlOf(ctx, lease.ID); err != nil {
			return err
		}
	}
	for id, ttl := range i.ttls {
		if ttl > 0 && err == nil {
			err = i.keep(ctx, id)
		}
	}
	return err
}

// ttlOf returns 0 for a lease that has ended in etcd. It grants any other here, when it first meets it.
func (i *importer) ttlOf(ctx context.Context, id int64) (int64, error) {
	if ttl, met := i.ttls[id]; met {
		return ttl, nil
	}
	lease, err := i.leases.LeaseTimeToLive(ctx, &pb.LeaseTimeToLiveRequest{ID: id})
	if i.ttls[id] = min(lease.GetGrantedTTL(), seconds(uint64(model.MaxTTL))); err != nil || i.ttls[id] <= 0 {
		return 0, err
	}
	i.Leases++
	return i.ttls[id], i.keep(ctx, id)
}

// keep grants a lease, or renews it if it is here already.
func (i *importer) keep(ctx context.Context, id int64) error {
	err := i.write(ctx, &messages.Op{Kind: messages.Op_GRANT, Lease: uint64(id), Ttl: uint64(i.ttls[id]) * uint64(time.Second)})
	if errors.Is(err, model.ErrLeaseExists) {
		return i.write(ctx, &messages.Op{Kind: messages.Op_RENEW, Lease: uint64(id)})
	}
	return err
}

func (i *importer) store(ctx context.Context, keys []*mvccpb.KeyValue) error {
	var batch []*messages.Op
	sizeBytes := 0
	for _, key := range keys {
		if key.Lease != 0 {
			if ttl, err := i.ttlOf(ctx, key.Lease); err != nil {
				return err
			} else if ttl == 0 {
				continue
			}
		}
		if len(key.Key) > model.MaxKeyBytes || len(key.Value) > model.MaxHistoryValueBytes {
			return fmt.Errorf("%w: the key %.200q has %d bytes, and its value %d; the limits are 4 KiB and 1.5 MiB", model.ErrTooLarge, key.Key, len(key.Key), len(key.Value))
		}
		batch = append(batch, &messages.Op{
			Kind: messages.Op_IMPORT, Key: key.Key, Value: key.Value, Lease: uint64(key.Lease),
			History: &messages.HistoryOp{Revision: key.ModRevision, Created: key.CreateRevision, Writes: key.Version},
		})
		if sizeBytes += len(key.Key) + len(key.Value); sizeBytes >= importBatchBytes || len(batch) == maxPageKeys {
			if err := i.storeBatch(ctx, batch); err != nil {
				return err
			}
			batch, sizeBytes = nil, 0
		}
	}
	return i.storeBatch(ctx, batch)
}

func (i *importer) storeBatch(ctx context.Context, batch []*messages.Op) error {
	if len(batch) == 0 {
		return nil
	}
	err := i.write(ctx, batch...)
	// A short lease may have ended here since it was met. If it has in etcd too, its keys go with it soon.
	if errors.Is(err, model.ErrNoSuchLease) {
		for _, op := range batch {
			if op.Lease != 0 {
				if err := i.keep(ctx, int64(op.Lease)); err != nil {
					return err
				}
			}
		}
		err = i.write(ctx, batch...)
	}
	if err != nil {
		return err
	}
	if i.Keys += len(batch); i.progress != nil {
		i.progress(i.Imported)
	}
	return nil
}

func (i *importer) write(ctx context.Context, ops ...*messages.Op) error {
	ctx, cancel := context.WithTimeout(ctx, importStep)
	defer cancel()
	result, err := i.site.Write(ctx, &messages.Write{Tree: i.tree, Mode: messages.Mode_MODE_HISTORY, Ops: ops}, 0)
	i.Revision = max(i.Revision, result.More.GetRevision())
	return err
}

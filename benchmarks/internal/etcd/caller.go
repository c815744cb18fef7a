package etcd

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Caller is etcd's own client, of any servers that speak its protocol.
type Caller struct{ client *clientv3.Client }

// Dial does not wait for a connection.
func Dial(endpoints ...string) (Caller, error) {
	// By default gRPC waits a second before it dials a server again.
	redial := grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1, MaxDelay: 50 * time.Millisecond},
		MinConnectTimeout: 5 * time.Second,
	})
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{redial}})
	return Caller{client}, err
}

// Close does nothing to a zero Caller.
func (c Caller) Close() {
	if c.client != nil {
		c.client.Close()
	}
}

// Put writes one key.
func (c Caller) Put(ctx context.Context, key string, value []byte) error {
	_, err := c.client.Put(ctx, key, string(value))
	return err
}

// Get reads one key.
func (c Caller) Get(ctx context.Context, key string) ([]byte, error) {
	response, err := c.client.Get(ctx, key)
	if err != nil || len(response.Kvs) == 0 {
		return nil, err
	}
	return response.Kvs[0].Value, nil
}

// Page reads every key at one revision, so many at a time, as Kubernetes lists. It returns their number.
func (c Caller) Page(ctx context.Context, size int64) (keys int, err error) {
	for from, revision := "\x00", int64(0); ; {
		page, err := c.client.Get(ctx, from, clientv3.WithFromKey(), clientv3.WithLimit(size), clientv3.WithRev(revision))
		if err != nil {
			return keys, err
		}
		if keys += len(page.Kvs); !page.More {
			return keys, nil
		}
		if from = string(page.Kvs[len(page.Kvs)-1].Key) + "\x00"; revision == 0 {
			revision = page.Header.Revision
		}
	}
}

// DeleteRange deletes the keys from one up to another, and returns their number.
func (c Caller) DeleteRange(ctx context.Context, from, to string) (int, error) {
	response, err := c.client.Delete(ctx, from, clientv3.WithRange(to))
	if err != nil {
		return 0, err
	}
	return int(response.Deleted), nil
}

// Comparing is a Caller that writes as Kubernetes does.
type Comparing struct{ Caller }

// Put writes a new key if its revision is still 0, and reads it otherwise.
func (c Comparing) Put(ctx context.Context, key string, value []byte) error {
	reply, err := c.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", 0)).
		Then(clientv3.OpPut(key, string(value))).Else(clientv3.OpGet(key)).Commit()
	if err == nil && !reply.Succeeded {
		return fmt.Errorf("the new key %s was found to exist", key)
	}
	return err
}

// Retrying is the Caller that does best in a failover. etcd leaves a write that was
// meant for a lost leader waiting for seconds, so this sends it again after 50 to 100 ms.
type Retrying struct{ Caller }

// Put writes one key, and tries for ten seconds.
func (r Retrying) Put(ctx context.Context, key string, value []byte) error {
	const leastWait = 50 * time.Millisecond
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, leastWait+rand.N(leastWait))
		err := r.Caller.Put(attempt, key, value)
		cancel()
		if err == nil || ctx.Err() != nil || time.Since(began) > 10*time.Second {
			return err
		}
	}
}

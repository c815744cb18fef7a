package etcd

import (
	"context"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Sell counts a sale and stores its order. An attempt that fails returns the count, so the next needs no read.
func (c *Cluster) Sell(ctx context.Context, order string) error {
	const key = "sold"
	read, err := c.leader.client.Get(ctx, key)
	if err != nil {
		return err
	}
	for found := read.Kvs; ; {
		var sold, revision int64
		if len(found) > 0 {
			if sold, err = strconv.ParseInt(string(found[0].Value), 10, 64); err != nil {
				return err
			}
			revision = found[0].ModRevision
		}
		reply, err := c.leader.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).
			Then(clientv3.OpPut(key, strconv.FormatInt(sold+1, 10)), clientv3.OpPut("orders/"+order, key)).Else(clientv3.OpGet(key)).Commit()
		if err != nil || reply.Succeeded {
			return err
		}
		found = reply.Responses[0].GetResponseRange().Kvs
	}
}

// Package testserver takes the place of Kubernetes' own, and gives its storage tests a Heliograph site.
package testserver

import (
	"os"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"k8s.io/apiserver/pkg/storage/etcd3/testserver/site"
	storagetesting "k8s.io/apiserver/pkg/storage/testing"
)

// NewTestConfig returns one in which only the interval between notices of progress counts.
func NewTestConfig(testing.TB) *embed.Config { return new(embed.Config) }

// RunEtcd starts a site, and returns a client of its mirror.
func RunEtcd(t testing.TB, config *embed.Config) *kubernetes.Client {
	t.Helper()
	// The tests that set none count on etcd's own, which is longer than they run.
	progress := 10 * time.Minute
	if config != nil && config.WatchProgressNotifyInterval > 0 {
		progress = config.WatchProgressNotifyInterval
	}
	_, mirror := site.Start(t, site.Config{Binary: os.Getenv("SUITE_BINARY"), DataFlags: []string{"--etcd-progress-interval", progress.String()}}).Settle()
	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{mirror.Etcd}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	// Some tests count the reads.
	recorder := storagetesting.NewKubernetesRecorder(client.Kubernetes)
	client.Kubernetes, client.KV = recorder, storagetesting.NewKVRecorder(client.KV, recorder)
	return client
}

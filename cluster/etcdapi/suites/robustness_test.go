package suites

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/tests/v3/robustness/client"
	"go.etcd.io/etcd/tests/v3/robustness/identity"
	"go.etcd.io/etcd/tests/v3/robustness/report"
	"go.etcd.io/etcd/tests/v3/robustness/traffic"
	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

var duration = flag.Duration("duration", 10*time.Minute, "how long etcd's robustness traffic runs, in all")

// The validators need a tree that begins empty, and a history that they can search, so each round has a new site.
// The writes that each fault leaves in doubt multiply the time of that search.
const faultsInARound = 2

var kindsOfTraffic = []struct {
	name string
	traffic.Traffic
}{
	{"Kubernetes", traffic.Kubernetes},
	{"puts, deletes and leases", traffic.EtcdPutDeleteLease},
	{"Kubernetes' creates and deletes", traffic.KubernetesCreateDelete},
	{"puts", traffic.EtcdPut},
	{"deletes", traffic.EtcdDelete},
}

// tally is what the rounds have done.
type tally struct {
	traffic                       time.Duration
	faults                        map[string]int
	succeeded, failed, watchEvent int
}

func TestEtcdsRobustnessTrafficAndValidators(t *testing.T) {
	onlyWithAll(t)
	random, all := newRandom(t), &tally{faults: map[string]int{}}
	for i := 0; all.traffic < *duration && !t.Failed(); i++ {
		kind := kindsOfTraffic[i%len(kindsOfTraffic)]
		t.Run(kind.name, func(t *testing.T) { (&round{T: t, Traffic: kind.Traffic, random: random, tally: all}).run() })
	}
	t.Logf("%v of traffic: %d requests succeeded, %d failed, and watches got %d events; faults: %v", all.traffic.Round(time.Second), all.succeeded, all.failed, all.watchEvent, all.faults)
}

type round struct {
	*testing.T
	traffic.Traffic
	random *rand.Rand
	tally  *tally

	site    *site.Site
	network *network
	// keeper is the data node that is never wiped, so that its log has every write.
	keeper *site.Node
}

func (r *round) run() {
	r.site = site.Plan(r.T, site.Config{Binary: heliograph, Proxied: true, DataFlags: []string{"--etcd-progress-interval", "100ms"}})
	r.network, r.keeper = startNetwork(r.T, r.site), r.site.Nodes[r.random.IntN(2)]
	r.site.Start()

	ids, began := identity.NewIDProvider(), time.Now()
	clients, watchers := client.NewSet(ids, began), client.NewSet(ids, began)
	defer clients.Close()
	defer watchers.Close()
	lastRevision, watched := make(chan int64, 1), make(chan error, 1)
	go func() {
		watched <- client.CollectClusterWatchEvents(r.Context(), client.CollectClusterWatchEventsParam{
			Lg: zap.NewNop(), Endpoints: r.site.Endpoints(), MaxRevisionChan: lastRevision, ClientSet: watchers,
		})
	}()
	r.underTraffic(clients, func() {
		for range faultsInARound {
			r.strike()
		}
	})
	r.tally.traffic += time.Since(began)

	// The validators want the last request to have succeeded.
	last, err := clients.NewClient(r.site.Endpoints())
	check(r.T, err)
	_, err = last.Put(r.Context(), "last", "true")
	check(r.T, err)
	reports := clients.Reports()
	lastRevision <- report.OperationsMaxRevision(reports)
	check(r.T, <-watched)
	r.compareHashes()
	r.validate(slices.Concat(reports, watchers.Reports()))
}

func (r *round) underTraffic(clients *client.ClientSet, harm func()) {
	ctx, endpoints, profile := r.Context(), r.site.Endpoints(), traffic.KeyValueMedium
	check(r.T, traffic.CheckEmptyDatabaseAtStart(ctx, zap.NewNop(), endpoints, clients))
	var running sync.WaitGroup
	finish, limiter := make(chan struct{}), rate.NewLimiter(rate.Limit(profile.MaximalQPS), profile.BurstableQPS)
	defer running.Wait()
	defer close(finish)
	keys, storage := traffic.NewKeyStore(10, "key"), traffic.NewKubernetesStorage()
	check(r.T, traffic.SimulateKeyValueTraffic(ctx, &running, &profile, endpoints, clients, r.Traffic, traffic.RunTrafficLoopParam{
		QPSLimiter: limiter, IDs: clients.IdentityProvider(), LeaseIDStorage: identity.NewLeaseIDStorage(), KeyStore: keys, Storage: storage, Finish: finish,
		NonUniqueRequestConcurrencyLimiter: traffic.NewConcurrencyLimiter(profile.MaxNonUniqueRequestConcurrency),
	}))
	check(r.T, traffic.SimulateWatchTraffic(ctx, &running, &traffic.WatchDefault, endpoints, clients, r.Traffic, traffic.RunWatchLoopParam{
		Config: traffic.WatchDefault, QPSLimiter: limiter, KeyStore: keys, Storage: storage, Finish: finish, Logger: zap.NewNop(),
	}))
	check(r.T, traffic.SimulateCompactionTraffic(ctx, &running, &traffic.CompactionDefault, endpoints, clients, r.Traffic, traffic.RunCompactLoopParam{
		Period: traffic.CompactionDefault.Period, Finish: finish,
	}))
	harm()
}

// strike harms one node for a while, and returns once the site has been whole for another.
func (r *round) strike() {
	pause := func() { time.Sleep(200*time.Millisecond + time.Duration(r.random.Int64N(int64(2*time.Second)))) }
	primary, mirror := r.site.Settle()
	pause()
	which := r.random.IntN(4)
	victim, role := []*site.Node{primary, primary, mirror, r.site.Nodes[2]}[which], []string{"primary", "primary", "mirror", "witness"}[which]
	fault := []string{"killed", "frozen", "cut off", "wiped"}[r.random.IntN(4)]
	if fault == "wiped" && victim == r.keeper {
		fault = "killed"
	}
	r.tally.faults[role+" "+fault]++
	r.Logf("the %s, %s, is %s", role, victim.Name, fault)
	switch fault {
	case "frozen":
		victim.Signal(syscall.SIGSTOP)
		pause()
		victim.Signal(syscall.SIGCONT)
	case "cut off":
		mend := r.network.cutOff(victim)
		pause()
		mend()
	default:
		if victim.Kill(); fault == "wiped" {
			check(r.T, os.RemoveAll(victim.Dir))
		}
		pause()
		victim.Start()
	}
	r.site.Settle()
}

func (r *round) compareHashes() {
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	var hashes []string
	for _, address := range r.site.Endpoints() {
		conn := dial(r.T, address)
		latest, err := pb.NewKVClient(conn).Range(ctx, &pb.RangeRequest{Key: []byte("last")})
		check(r.T, err)
		hash, err := pb.NewMaintenanceClient(conn).HashKV(ctx, &pb.HashKVRequest{Revision: latest.Header.Revision})
		check(r.T, err)
		hashes = append(hashes, fmt.Sprint(hash.Hash, " at ", hash.HashRevision))
	}
	if hashes[0] != hashes[1] {
		r.Errorf("the data nodes' hashes are %v", hashes)
	}
}

func (r *round) validate(reports []report.ClientReport) {
	for _, n := range r.site.Nodes {
		n.Kill()
	}
	logged := loggedWrites(r.T, r.keeper)
	result := validate.ValidateAndReturnVisualize(zap.NewNop(), validate.Config{ExpectRevisionUnique: r.ExpectUniqueRevision()}, narrowed(reports, logged), logged, 5*time.Minute)
	if result.Error() != nil {
		picture := filepath.Join(os.TempDir(), fmt.Sprintf("heliograph-history-%d.html", time.Now().Unix()))
		r.Fatalf("%v; the history is in %s (%v)", result.Error(), picture, porcupine.VisualizePath(result.Linearization.Model, result.Linearization.Info, picture))
	}
	if result.Linearization.Status != validate.Success || result.Watch.Status != validate.Success || result.Serializable.Status != validate.Success {
		r.Fatalf("a validator did not run to its end: %v, %v and %v", result.Linearization.Result, result.Watch, result.Serializable)
	}
	const forever = 1000 * time.Hour
	requests := traffic.CalculateStats(reports, 0, forever)
	r.tally.succeeded, r.tally.failed = r.tally.succeeded+requests.Successes, r.tally.failed+requests.Failures
	r.tally.watchEvent += traffic.CalculateWatchStats(reports, 0, forever).Events
}

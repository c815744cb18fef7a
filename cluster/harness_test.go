package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/seams"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// patience is how long a test waits for what should come far sooner.
const patience = time.Minute

// rounds is how often to repeat a fault: less in a short run.
func rounds(full int) int {
	if testing.Short() {
		return max(2, full/20)
	}
	return full
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is real nodes in this process. One whose name begins with "w" is a
// witness, and with "r" a replica.
type site struct {
	t       *testing.T
	network *network
	// domain ends the host names of its nodes.
	domain  string
	members []*member
	options []option
	log     lockedBuffer
	random  *rand.Rand
}

type option func(*member)

// inMemory gives nodes disks that lose what is unsynced when they are killed.
func inMemory(m *member) {
	m.memory, m.config.Dir = vfs.NewCrashableMem(), "/data"
	smallLog(m)
}

func smallLog(m *member) { m.config.Storage.LogBytes, m.config.Storage.CacheBytes = 1<<20, 4<<20 }

// patient makes timeouts so long that whatever happens soon did not wait for one.
func patient(m *member) {
	m.config.Timing = cluster.TimingConfig{HeartbeatTimeout: 2 * patience, ElectionTimeout: 2 * patience}
}

type member struct {
	site   *site
	name   string
	config cluster.Config
	memory *vfs.MemFS
	disk   disk

	// run is nil while the node is down.
	run  atomic.Pointer[cluster.Node]
	host *host
	// heard, if set, gets all that is sent to the node.
	heard *lockedBuffer
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func (m *member) overhear(p []byte) {
	if m.heard != nil {
		_, _ = m.heard.Write(p)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return listener
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planSite returns founders that have not started. names is separated by spaces.
func planSite(t *testing.T, names string, options ...option) *site {
	return newNetwork().planSite(t, "test", names, options...)
}

func (n *network) planSite(t *testing.T, domain, names string, options ...option) *site {
	seed := rand.Uint64()
	s := &site{t: t, network: n, domain: domain, options: options, random: rand.New(rand.NewPCG(seed, 0))}
	t.TempDir() // Its removal must come after the nodes have stopped.
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(s.log.String(), "\n")
			t.Logf("seed %d\n%s%s", seed, s, strings.Join(lines[max(0, len(lines)-80):], "\n"))
		}
		var stopping sync.WaitGroup
		for _, m := range s.members {
			if run := m.run.Swap(nil); run != nil {
				stopping.Go(run.Abort)
			}
		}
		stopping.Wait()
	})
	founders := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		m := s.add(name)
		founders[name], m.config.Site.Founders, m.config.Site.Join = m.config.Network.Advertise, founders, nil
	}
	return s
}

// newSite returns a running site whose members are all ready.
func newSite(t *testing.T, names string, options ...option) *site {
	t.Helper()
	s := planSite(t, names, options...)
	s.startAll()
	return s
}

// newTrio returns a protected site's primary, mirror and witness.
func newTrio(t *testing.T, options ...option) (s *site, p, m, w *member) {
	t.Helper()
	s = newSite(t, "a b w", options...)
	p, m = s.pair()
	return s, p, m, s.member("w")
}

// pair waits until a site of a, b and a witness is protected.
func (s *site) pair() (primary, mirror *member) {
	s.t.Helper()
	if primary = s.awaitHealth(kv.HealthProtected); primary.name == "a" {
		return primary, s.member("b")
	}
	return primary, s.member("a")
}

// add returns a node that will join the site when it starts.
func (s *site) add(name string) *member {
	m := &member{site: s, name: name, config: cluster.Config{
		Dir: filepath.Join(s.t.TempDir(), name), Name: name,
		Role:    map[byte]cluster.Role{'w': cluster.RoleWitness, 'r': cluster.RoleReplica}[name[0]],
		Network: cluster.NetworkConfig{Advertise: name + "." + s.domain + ":7500"},
		Logger:  slog.New(slog.NewTextHandler(&s.log, nil)),
	}}
	for _, other := range s.members {
		m.config.Site.Join = append(m.config.Site.Join, other.config.Network.Advertise)
	}
	for _, apply := range s.options {
		apply(m)
	}
	s.members = append(s.members, m)
	return m
}

func (s *site) member(name string) *member {
	return s.members[slices.IndexFunc(s.members, func(m *member) bool { return m.name == name })]
}

func (s *site) startAll() {
	s.t.Helper()
	for _, m := range s.members {
		m.start()
	}
	for _, m := range s.members {
		m.awaitReady()
	}
}

func (m *member) open() error {
	config, fs := m.config, vfs.Default
	if m.memory != nil {
		fs = m.memory
	}
	config.Network.Listener, config.Network.APIListener = listen(m.site.t), listen(m.site.t)
	host := m.site.network.attach(m, config.Network.Advertise, config.Network.Listener)
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return m.site.network.dial(ctx, host, address)
	}
	node, err := cluster.Open(seams.With(context.Background(), seams.Seams{FS: m.disk.over(fs), Dial: dial}), config)
	m.host = host
	m.run.Store(node)
	return err
}

func (m *member) start() *member {
	m.site.t.Helper()
	must(m.site.t, m.open())
	return m
}

// kill stops nodes all at once, with no handover.
func (s *site) kill(members ...*member) {
	var stopping sync.WaitGroup
	runs := make([]*cluster.Node, len(members))
	for i, m := range members {
		runs[i] = m.run.Swap(nil)
		s.network.sever(m.host)
	}
	for i, m := range members {
		if m.memory != nil {
			m.memory = m.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: s.random.IntN(3) * 50, RNG: s.random})
		}
		stopping.Go(runs[i].Abort)
	}
	stopping.Wait()
}

func (m *member) kill() { m.site.kill(m) }

func (m *member) close() {
	m.site.t.Helper()
	must(m.site.t, m.run.Load().Close())
	m.run.Store(nil)
	m.site.network.sever(m.host)
}

// awaitStop returns why a node stopped by itself.
func (m *member) awaitStop() error {
	m.site.t.Helper()
	run := m.run.Load()
	select {
	case <-run.Done():
	case <-time.After(patience):
		m.site.t.Fatalf("%s has not stopped", m.name)
	}
	m.run.Store(nil)
	m.site.network.sever(m.host)
	return run.Err()
}

func (m *member) wipe() { m.config.Dir = filepath.Join(m.site.t.TempDir(), m.name) }

func (s *site) cut(a, b *member) {
	s.network.link(a, b).cut.Store(true)
	s.network.link(b, a).cut.Store(true)
}

func (s *site) isolate(m *member) {
	for _, other := range s.members {
		s.cut(m, other)
	}
}

func (s *site) heal() {
	for _, from := range s.members {
		for _, to := range s.members {
			s.network.link(from, to).cut.Store(false)
		}
	}
}

func (m *member) node() *cluster.Node { return m.run.Load() }

func (m *member) tree() *kv.Tree { return m.node().Tree("t") }

func (m *member) status() kv.Status {
	run := m.run.Load()
	if run == nil {
		return kv.Status{Name: m.name, Reason: "down"}
	}
	status, _ := run.Status(context.Background()) // Only the context can fail it.
	if status.Reason != "" && status.Advice == "" {
		m.site.t.Errorf("%s says %q, and not what to do", m.name, status.Reason)
	}
	for _, row := range status.Members {
		if row.State == kv.StateFailed && row.LagWrites != nil && *row.LagWrites == 0 {
			m.site.t.Errorf("to %s, %s has failed and is up to date", m.name, row.Name)
		}
	}
	return status
}

// sees returns this node's row for another.
func (m *member) sees(other *member) kv.Member {
	for _, row := range m.status().Members {
		if row.Name == other.name {
			return row
		}
	}
	return kv.Member{}
}

func (m *member) request(method, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	m.node().Handler().ServeHTTP(response, httptest.NewRequest(method, "http://127.0.0.1"+path, http.NoBody))
	return response
}

// metric returns the value of a series, such as `heliograph_role{role="primary"}`.
func (m *member) metric(series string) float64 {
	m.site.t.Helper()
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(m.request("GET", "/metrics").Body.String())
	if found == nil {
		m.site.t.Fatalf("%s has no metric %s", m.name, series)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	must(m.site.t, err)
	return value
}

func (s *site) String() string {
	var b strings.Builder
	for _, m := range s.members {
		status := m.status()
		fmt.Fprintf(&b, "%s: %s term=%d ready=%v %s %q %q\n", m.name, status.Role, status.Term, status.Ready, status.Health, status.Reason, status.Warnings)
		for _, row := range status.Links[:min(len(status.Links), 8)] {
			fmt.Fprintf(&b, "  %s to %s: %s %q\n", row.Tree, row.Site, row.State, row.Reason)
		}
	}
	return b.String()
}

func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("no sign of %s", what)
		}
	}
}

func (m *member) awaitReady() {
	m.site.t.Helper()
	m.site.await(m.name+" being ready", func() bool { return m.status().Ready })
}

func (m *member) awaitReason(health kv.Health, words string) {
	m.site.t.Helper()
	m.site.await(fmt.Sprintf("%s reading %s with %q", m.name, health, words), func() bool {
		status := m.status()
		return status.Health == health && strings.Contains(status.Reason, words)
	})
}

// primary returns the serving primary with the highest term, or nil.
func (s *site) primary() (primary *member, status kv.Status) {
	for _, m := range s.members {
		if its := m.status(); its.Role == kv.RolePrimary && its.Primary == m.name && its.Term > status.Term {
			primary, status = m, its
		}
	}
	return primary, status
}

// awaitHealth returns the primary once it reads a health, and knows of every kill.
func (s *site) awaitHealth(health kv.Health) (primary *member) {
	s.t.Helper()
	s.await("a site that is "+string(health), func() bool {
		var status kv.Status
		primary, status = s.primary()
		return status.Health == health && !slices.ContainsFunc(status.Members, func(row kv.Member) bool {
			votes := row.Role == kv.RoleMirror || row.Role == kv.RoleWitness
			return health == kv.HealthProtected && votes && !s.member(row.Name).status().Ready
		})
	})
	return primary
}

func (s *site) awaitPrimary() (primary *member) {
	s.t.Helper()
	s.await("a primary", func() bool { primary, _ = s.primary(); return primary != nil })
	return primary
}

func (s *site) ctx() context.Context { return within(s.t, patience) }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// put writes through a node, and returns how many copies were made.
func (m *member) put(key, value string) int {
	m.site.t.Helper()
	result, err := m.tree().Put(m.site.ctx(), key, []byte(value))
	must(m.site.t, err)
	return result.Copies
}

// fill writes so many values of 256 KiB.
func (m *member) fill(values int) {
	m.site.t.Helper()
	value := make([]byte, 256<<10)
	for i := range values {
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(value)
		m.put(fmt.Sprint("fill", i), string(value))
	}
}

// contents returns a node's copy of the tree.
func (m *member) contents(options ...kv.ScanOption) map[string]kv.Entry {
	m.site.t.Helper()
	found := map[string]kv.Entry{}
	for entry, err := range m.tree().Scan(m.site.ctx(), options...) {
		must(m.site.t, err)
		found[entry.Key] = entry
	}
	return found
}

// dial returns a client of every node there is, which outlives their restarts.
func (s *site) dial(balancers ...*balancer) *kv.Client {
	s.t.Helper()
	if len(balancers) == 0 {
		for _, m := range s.members {
			balancers = append(balancers, s.balance(m))
		}
	}
	var config kv.ClientConfig
	for _, b := range balancers {
		config.Endpoints = append(config.Endpoints, b.listener.Addr().String())
	}
	client, err := kv.Dial(s.ctx(), config)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, client.Close()) })
	return client
}

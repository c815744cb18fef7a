package cluster_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestSiteOfOneOpensNoPortAndKeepsItsData(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	config := cluster.Config{Dir: filepath.Join(t.TempDir(), "new")}
	node, err := cluster.Open(t.Context(), config)
	must(t, err)
	status, err := node.Status(t.Context())
	if must(t, err); status.Health != kv.HealthSingle || !status.Ready || node.APIAddr() != "" || node.PeerAddr() != "" {
		t.Fatalf("the node reads %+v", status)
	}
	result, err := node.Tree("t").Put(t.Context(), "k", []byte("v"))
	must(t, err)
	must(t, node.Close())
	must(t, node.Close())
	if _, err := node.Tree("t").Get(t.Context(), "k"); !errors.Is(err, kv.ErrClosed) || node.Err() != nil {
		t.Fatalf("a read from the closed node got %v", err)
	}

	node, err = cluster.Open(t.Context(), config)
	must(t, err)
	defer node.Close()
	entry, err := node.Tree("t").Get(t.Context(), "k")
	if must(t, err); entry.Version != result.Version || result.Copies != 1 {
		t.Fatalf("got %+v after %+v", entry, result)
	}
}

func TestBadConfigIsRefusedBeforeAnythingIsMade(t *testing.T) {
	taken := listen(t)
	defer taken.Close()
	type c = cluster.Config
	for want, config := range map[string]c{
		`node's name "a b"`:          {Name: "a b"},
		`role "primary"`:             {Role: "primary"},
		`site's name "é"`:            {Site: cluster.SiteConfig{Name: "é"}},
		"min-copies is 8":            {Site: cluster.SiteConfig{MinCopies: 8}},
		`founder a "host"`:           {Site: cluster.SiteConfig{Founders: map[string]string{"a": "host"}}},
		"have the same address":      {Site: cluster.SiteConfig{Founders: map[string]string{"a": "127.0.0.1:1", "b": "127.0.0.1:1"}}},
		`join ":1" must name a host`: {Site: cluster.SiteConfig{Join: []string{":1"}}},
		`preset "fast"`:              {Timing: cluster.TimingConfig{Preset: "fast"}},
		"at least three heartbeats":  {Timing: cluster.TimingConfig{Heartbeat: time.Second}},
		"at least 1 MiB":             {Storage: cluster.StorageConfig{LogBytes: 100}},
		"--secret-file":              {Network: cluster.NetworkConfig{Listen: "0.0.0.0:0"}},
		"--token-file":               {Network: cluster.NetworkConfig{API: ":0"}},
		"address already in use":     {Network: cluster.NetworkConfig{API: taken.Addr().String()}},
		"both a certificate":         {Security: cluster.SecurityConfig{TLSCertFile: "cert"}},
		"no such file":               {Security: cluster.SecurityConfig{SecretFile: filepath.Join(t.TempDir(), "missing")}},
	} {
		config.Dir = filepath.Join(t.TempDir(), "new")
		if _, err := cluster.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, which should say %s", err, want)
		}
		if _, err := os.Stat(config.Dir); err == nil {
			t.Errorf("the directory was made in spite of: %s", want)
		}
	}
}

func TestWrongDirectoryIsRefusedAndUnharmed(t *testing.T) {
	s, p, m, w := newTrio(t, func(m *member) { m.config.Site.Name = "east" })
	p.put("k", "v")
	s.kill(m, w)
	foreign := t.TempDir()
	must(t, os.WriteFile(filepath.Join(foreign, "thesis.txt"), []byte("mine"), 0o600))
	for want, config := range map[string]cluster.Config{
		"locked":               {Dir: p.config.Dir},
		"witness":              {Dir: w.config.Dir},
		"data node":            {Dir: m.config.Dir, Role: cluster.RoleWitness},
		`"z"`:                  {Dir: m.config.Dir, Name: "z"},
		`site "east"`:          {Dir: m.config.Dir, Site: cluster.SiteConfig{Name: "west"}},
		"needs a peer address": {Dir: m.config.Dir},
		"thesis.txt":           {Dir: foreign},
	} {
		config.Network.APIListener = listen(t)
		if _, err := cluster.Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, which should say %s", err, want)
		}
		if _, err := config.Network.APIListener.Accept(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("the listener was left open after: %s", want)
		}
	}
	m.start()
	w.start()
	if s.awaitHealth(kv.HealthProtected); len(s.agreedContents()) != 1 || filesIn(t, foreign) != "mine" {
		t.Fatal("a directory was harmed")
	}
}

func TestPresets(t *testing.T) {
	for _, preset := range []cluster.Preset{cluster.PresetDefault, cluster.PresetLAN, cluster.PresetWAN} {
		t.Run(string(preset), func(t *testing.T) {
			s, p, m, _ := newTrio(t, func(m *member) { m.config.Timing.Preset = preset })
			s.isolate(p)
			s.await("a failover", func() bool { return m.status().Primary == m.name })
			m.put("k", "v")
		})
	}
}

func TestMetrics(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	s, p, m, _ := newTrio(t, func(m *member) {
		m.config.Registerer = prometheus.WrapRegistererWith(prometheus.Labels{"node": m.name}, registry)
	})
	m.kill()
	s.awaitHealth(kv.HealthExposed)
	for range 3 {
		p.put("k", "v")
	}
	for series, want := range map[string]float64{
		`heliograph_role{role="primary"}`:                                 1,
		`heliograph_health{health="exposed"}`:                             1,
		`heliograph_health{health="protected"}`:                           0,
		`heliograph_gate_open`:                                            1,
		`heliograph_elections_total`:                                      1,
		`heliograph_writes_total`:                                         3,
		`heliograph_write_duration_seconds_count`:                         3,
		`heliograph_member_lag_writes{member="` + m.name + `"}`:           3,
		`heliograph_member_state{member="` + m.name + `",state="failed"}`: 1,
	} {
		// A silent member's lag is absent until the primary knows that it lacks something.
		line := fmt.Sprintf("\n%s %v\n", series, want)
		s.await(series, func() bool { return strings.Contains(p.request("GET", "/metrics").Body.String(), line) })
	}
	problems, err := testutil.GatherAndLint(registry)
	if must(t, err); len(problems) > 0 {
		t.Fatal(problems)
	}
	if nodes := testutil.CollectAndCount(registry, "heliograph_term"); nodes != 2 {
		t.Fatalf("the host's registry has %d nodes, and two run", nodes)
	}
}

package suites

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

const (
	adminToken = "an-admins-token-that-is-long-enough"
	configMaps = "/api/v1/namespaces/default/configmaps"
)

// kubernetes is a real API server and controller manager, with no kubelet.
type kubernetes struct {
	t         *testing.T
	host      string
	authority authority
	client    *http.Client
	flags     []string
	server    *process
	requests  atomic.Int64
}

// object is as much of any object, or list of them, as the test reads.
type object struct {
	Metadata struct{ Name, ResourceVersion, Continue string }
	Items    []object
	Data     map[string]string
}

func newKubernetes(t *testing.T, a authority) *kubernetes {
	k := &kubernetes{t: t, host: site.RandomHost(), authority: a, client: &http.Client{Transport: &http.Transport{TLSClientConfig: a.trusting(), MaxIdleConnsPerHost: 16}}}
	certificate, key := a.issue("kubernetes", k.host)
	k.flags = []string{
		"--bind-address", k.host, "--advertise-address", k.host, "--secure-port", "6443", "--tls-cert-file", certificate, "--tls-private-key-file", key,
		"--service-account-key-file", certificate, "--service-account-signing-key-file", key, "--service-account-issuer", "https://kubernetes.default.svc",
		"--token-auth-file", writeFile(t, "tokens.csv", adminToken+",admin,1,system:masters\n"), "--service-cluster-ip-range", "10.0.0.0/24",
		"--endpoint-reconciler-type", "none", "--etcd-compaction-interval", "10s", "--event-ttl", "20s", "--shutdown-watch-termination-grace-period", "1s",
	}
	return k
}

func (k *kubernetes) startServer(etcdFlags ...string) {
	k.server = start(k.t, exec.Command("kube-apiserver", append(etcdFlags, k.flags...)...))
	site.Await(k.t, 2*time.Minute, "kube-apiserver to be ready", func() error {
		return cmp.Or(k.call(http.MethodGet, "/readyz", "", nil), k.call(http.MethodGet, "/api/v1/namespaces/default", "", nil))
	})
}

func (k *kubernetes) startControllers() *process {
	return start(k.t, exec.Command("kube-controller-manager", "--kubeconfig", k.kubeconfig(), "--secure-port", "0"))
}

func (k *kubernetes) kubeconfig() (path string) {
	config := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": "https://%s:6443", "certificate-authority": %q}}], "users": [{"name": "u", "user": {"token": %q}}]}`,
		k.host, k.authority.file, adminToken)
	return writeFile(k.t, "kubeconfig", config)
}

func (k *kubernetes) open(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+k.host+":6443"+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + adminToken}, "Content-Type": {"application/json"}}
	response, err := k.client.Do(request)
	if k.requests.Add(1); err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // The status says enough without it.
		return nil, fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, bytes.TrimSpace(text))
	}
	return response.Body, nil
}

// call makes one attempt. reply may be nil.
func (k *kubernetes) call(method, path, body string, reply *object) error {
	answer, err := k.open(k.t.Context(), method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if reply == nil {
		_, err = io.Copy(io.Discard, answer)
		return err
	}
	return json.NewDecoder(answer).Decode(reply)
}

func (k *kubernetes) create(name string) (made object, err error) {
	err = k.call(http.MethodPost, configMaps, fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"test": "yes"}}, "data": {"text": %q}}`, name, strings.Repeat("x", 2000)), &made)
	return made, err
}

// page lists the test's config maps a page at a time.
func (k *kubernetes) page() (names map[string]string, err error) {
	names = map[string]string{}
	for next := ""; ; {
		var list object
		if err := k.call(http.MethodGet, configMaps+"?labelSelector=test&limit=100&continue="+url.QueryEscape(next), "", &list); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			names[item.Metadata.Name] = item.Metadata.ResourceVersion
		}
		if next = list.Metadata.Continue; next == "" {
			return names, nil
		}
	}
}

// watch counts the config maps that are added after a version, and fails the test if they come out of order.
func (k *kubernetes) watch(ctx context.Context, after string, added *atomic.Int64) {
	events, err := k.open(ctx, http.MethodGet, configMaps+"?labelSelector=test&watch=1&resourceVersion="+after, "")
	if err == nil {
		defer events.Close()
	}
	for lines, last := json.NewDecoder(events), 0; err == nil; {
		var event struct {
			Type   string
			Object object
		}
		if err = lines.Decode(&event); err == nil {
			version, _ := strconv.Atoi(event.Object.Metadata.ResourceVersion) // An error has none, and so is out of order.
			if version <= last {
				err = fmt.Errorf("after version %d came %+v", last, event)
			}
			if last = version; event.Type == "ADDED" {
				added.Add(1)
			}
		}
	}
	if ctx.Err() == nil {
		k.t.Errorf("the watch ended: %v", err)
	}
}

// securedSite takes kube-apiserver's certificate for its one tree, and returns the flags that give it that.
func securedSite(t *testing.T, a authority) (s *site.Site, clientFlags, etcdFlags []string) {
	host := site.RandomHost()
	certificate, key := a.issue("heliograph", host)
	s = site.Start(t, site.Config{Binary: heliograph, Host: host, TLS: a.trusting(), Token: adminToken, Flags: []string{
		"--tls-cert", certificate, "--tls-key", key, "--tls-client-ca", a.file,
		"--token-file", writeFile(t, "tokens", "admin "+adminToken+"\nwrite cert kube-apiserver trees=etcd\n"),
	}})
	certificate, key = a.issue("kube-apiserver", host)
	return s, []string{"--endpoints", s.Nodes[0].API + "," + s.Nodes[1].API, "--tls-ca", a.file, "--token", adminToken},
		[]string{"--etcd-cafile", a.file, "--etcd-certfile", certificate, "--etcd-keyfile", key}
}

func TestKubernetesGoesOnWhileThePrimaryIsKilled(t *testing.T) {
	onlyWithAll(t)
	a := newAuthority(t)
	s, clientFlags, etcdFlags := securedSite(t, a)
	primary, mirror := s.Settle()
	k := newKubernetes(t, a)
	k.startServer(append(etcdFlags, "--etcd-servers", "https://"+mirror.Etcd)...)
	controllers := k.startControllers()

	var first object
	check(t, k.call(http.MethodGet, configMaps, "", &first))
	var created, watched atomic.Int64
	var load, watching sync.WaitGroup
	ctx, endWatch := context.WithCancel(t.Context())
	defer watching.Wait()
	defer endWatch()
	watching.Go(func() { k.watch(ctx, first.Metadata.ResourceVersion, &watched) })
	loading, endLoad := context.WithCancel(t.Context())
	defer load.Wait()
	defer endLoad()
	repeat := func(every time.Duration, request func(i int) error) {
		load.Go(func() {
			for i, ticks := 0, time.Tick(every); loading.Err() == nil; i++ {
				if err := request(i); err != nil {
					t.Errorf("a request failed: %v", err)
				}
				<-ticks
			}
		})
	}
	for writer := range 4 {
		repeat(40*time.Millisecond, func(i int) error {
			made, err := k.create(fmt.Sprintf("map-%d-%d", writer, i))
			if created.Add(1); err != nil {
				return err
			}
			return k.call(http.MethodPut, configMaps+"/"+made.Metadata.Name,
				fmt.Sprintf(`{"metadata": {"name": %q, "resourceVersion": %q, "labels": {"test": "yes"}}}`, made.Metadata.Name, made.Metadata.ResourceVersion), nil)
		})
	}
	repeat(500*time.Millisecond, func(int) error {
		atLeast := created.Load()
		names, err := k.page()
		if err == nil && int64(len(names)) < atLeast {
			err = fmt.Errorf("a listing has %d of %d", len(names), atLeast)
		}
		return err
	})

	firstRevision := func() (first int) {
		_, err := fmt.Sscan(run(t, heliograph, append([]string{"history", "revisions", "etcd"}, clientFlags...)...), &first)
		check(t, err)
		return first
	}
	const kills = 3
	for round := range kills {
		compacted := firstRevision()
		site.Await(t, time.Minute, "kube-apiserver to compact", func() error { return errorUnless(firstRevision() > compacted, "it has not") })
		primary.Kill()
		k.deploy(fmt.Sprint("web-", round))
		primary.Start()
		s.Settle()
		run(t, heliograph, append([]string{"failover", "--to", primary.Name}, clientFlags...)...)
		s.Settle()
	}
	endLoad()
	load.Wait()

	site.Await(t, time.Minute, "the watch to catch up", func() error {
		return errorUnless(watched.Load() == created.Load(), "it has %d of %d", watched.Load(), created.Load())
	})
	names, err := k.page()
	check(t, cmp.Or(err, errorUnless(int64(len(names)) == created.Load(), "%d of %d are listed", len(names), created.Load())))
	for _, p := range []*process{k.server, controllers} {
		for _, trouble := range []string{"etcdserver:", "leaderelection lost", "Failed to update lock", "watch chan error"} {
			if log := p.output(); strings.Contains(log, trouble) {
				t.Errorf("%s logged: %.400s", p.Args[0], log[max(0, strings.Index(log, trouble)-200):])
			}
		}
	}
	t.Logf("%d requests through %d kills and as many planned failovers, and %d objects made and watched", k.requests.Load(), kills, created.Load())
}

// deploy has the controllers make a deployment's pods, and collect them again.
func (k *kubernetes) deploy(name string) {
	const deployments = "/apis/apps/v1/namespaces/default/deployments"
	check(k.t, k.call(http.MethodPost, deployments, fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {"replicas": 10, "selector": {"matchLabels": {"app": %[1]q}},
		"template": {"metadata": {"labels": {"app": %[1]q}}, "spec": {"containers": [{"name": "c", "image": "none"}]}}}}`, name), nil))
	awaitPods := func(want int) {
		site.Await(k.t, 2*time.Minute, fmt.Sprint(want, " pods"), func() error {
			var pods object
			check(k.t, k.call(http.MethodGet, "/api/v1/namespaces/default/pods?labelSelector=app="+name, "", &pods))
			return errorUnless(len(pods.Items) == want, "there are %d", len(pods.Items))
		})
	}
	awaitPods(10)
	check(k.t, k.call(http.MethodDelete, deployments+"/"+name, "", nil))
	awaitPods(0)
}

func TestKubernetesStartsAgainOnWhatWasImported(t *testing.T) {
	onlyWithAll(t)
	a, etcd := newAuthority(t), startEtcd(t)
	k := newKubernetes(t, a)
	k.startServer("--etcd-servers", "http://"+etcd)
	for i := range 300 {
		_, err := k.create(fmt.Sprint("map-", i))
		check(t, err)
	}
	const events = "/api/v1/namespaces/default/events"
	check(t, k.call(http.MethodPost, events, `{"metadata": {"name": "leased"}, "involvedObject": {"namespace": "default"}}`, nil))
	before, err := k.page()
	check(t, err)
	k.server.stop(syscall.SIGTERM)

	s, clientFlags, etcdFlags := securedSite(t, a)
	t.Log(run(t, heliograph, append([]string{"import", "--from-etcd", etcd}, clientFlags...)...))
	k.startServer(append(etcdFlags, "--etcd-servers", "https://"+s.Nodes[0].Etcd)...)
	after, err := k.page()
	check(t, cmp.Or(err, errorUnless(fmt.Sprint(before) == fmt.Sprint(after), "the objects' versions were %v, and are %v", before, after)))
	check(t, k.call(http.MethodPut, configMaps+"/map-7", fmt.Sprintf(`{"metadata": {"name": "map-7", "resourceVersion": %q}}`, before["map-7"]), nil))
	check(t, k.call(http.MethodGet, events+"/leased", "", nil))
	site.Await(t, time.Minute, "the event's lease to end", func() error {
		return errorUnless(strings.Contains(fmt.Sprint(k.call(http.MethodGet, events+"/leased", "", nil)), "404"), "the event is still there")
	})
}

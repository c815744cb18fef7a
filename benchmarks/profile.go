package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/heliograph"
)

// longestProfile is a node's limit.
const longestProfile = 5 * time.Minute

// serveProfiles lets this program be profiled in the same way as a server.
func (b *bench) serveProfiles() (stop func(), err error) {
	if err := os.MkdirAll(b.Profile, 0o755); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b.ownProfiler = listener.Addr().String()
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.Handle("/debug/pprof/allocs", pprof.Handler("allocs"))
	go func() { _ = http.Serve(listener, mux) }() // It ends only with its listener.
	return func() { listener.Close() }, nil
}

var notAWord = regexp.MustCompile(`[^a-z0-9]+`)

// profile, if that was asked for, profiles Heliograph for the benchmark's duration from now.
func (r *run) profile(ctx context.Context, store system) (wait func() error) {
	var fetching errgroup.Group
	if r.Profile == "" || r.peer != "" {
		return fetching.Wait
	}
	profilers := map[string]string{"embedded": r.ownProfiler}
	if site, servers := store.(ourServers); servers {
		profilers = map[string]string{"client": r.ownProfiler, "primary": site.Primary().API}
	}
	if pair, linked := store.(*heliograph.Pair); linked {
		profilers["receiver"] = pair.Far.Primary().API
	}
	stem := notAWord.ReplaceAllString(strings.ToLower(fmt.Sprint(r.name, " ", r.label, " ", r.round)), "-")
	for who, address := range profilers {
		fetching.Go(func() error { return takeProfiles(ctx, address, filepath.Join(r.Profile, stem+"."+who), r.Duration) })
	}
	return fetching.Wait
}

// takeProfiles asks for one after another, since a node takes one at a time.
func takeProfiles(ctx context.Context, address, stem string, duration time.Duration) error {
	cpu := fmt.Sprintf("profile?seconds=%.0f", math.Ceil(min(duration, longestProfile).Seconds()))
	for _, step := range []struct{ route, suffix string }{{"allocs", ".allocs-before"}, {cpu, ".cpu"}, {"allocs", ".allocs"}} {
		if err := download(ctx, "http://"+address+"/debug/pprof/"+step.route, stem+step.suffix); err != nil {
			return err
		}
	}
	return nil
}

func download(ctx context.Context, url, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("get %s: %s: %s", url, response.Status, body)
	}
	return os.WriteFile(path, body, 0o644)
}

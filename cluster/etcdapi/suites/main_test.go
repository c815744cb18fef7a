package suites

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

var (
	all  = flag.Bool("all", false, "also run the suites that need what .ci/etcd installs")
	seed = flag.Uint64("seed", 0, "the seed of the random tests; 0 picks one")

	heliograph string
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "heliograph-suites-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	heliograph = filepath.Join(dir, "heliograph")
	if out, err := exec.Command("go", "build", "-C", "../../..", "-o", heliograph, "./cmd/heliograph").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build the command: %v\n%s", err, out))
	}
	m.Run()
}

func onlyWithAll(t *testing.T) {
	if !*all {
		t.Skip("this runs with -all; see .ci/etcd")
	}
}

func newRandom(t *testing.T) *rand.Rand {
	chosen := *seed
	if chosen == 0 {
		chosen = rand.Uint64()
	}
	t.Logf("-seed %d", chosen)
	return rand.New(rand.NewPCG(chosen, 0))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns a command's output, and fails the test if the command does.
func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := try(t, name, args...)
	check(t, err)
	return out
}

func try(t *testing.T, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), name, args...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", filepath.Base(name), strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

// tool builds one of the module's, and returns its path.
func tool(t *testing.T, pkg string) string { return run(t, "go", "tool", "-n", pkg) }

// process runs until it is stopped, or the test ends.
type process struct {
	*exec.Cmd
	mu  sync.Mutex
	log bytes.Buffer
}

func start(t *testing.T, command *exec.Cmd) *process {
	p := &process{Cmd: command}
	if command.SysProcAttr == nil {
		command.SysProcAttr = new(syscall.SysProcAttr)
	}
	command.Stdout, command.Stderr, command.WaitDelay, command.SysProcAttr.Setpgid = p, p, time.Second, true
	check(t, command.Start())
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			log := p.output()
			t.Logf("the end of the output of %s:\n%s", filepath.Base(command.Path), log[max(0, len(log)-6<<10):])
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// stop sends the process and its children a signal, and waits for it.
func (p *process) stop(signal syscall.Signal) {
	if p.ProcessState == nil {
		_, _ = syscall.Kill(-p.Process.Pid, signal), p.Wait() // Both say only that it has ended.
	}
}

func (p *process) kill() { p.stop(syscall.SIGKILL) }

// startEtcd starts a real etcd of one member, and returns its address.
func startEtcd(t *testing.T) string {
	host := site.RandomHost()
	address, peer := host+":2379", "http://"+host+":2380"
	// With this election timeout its shortest lease is a second, as ours is.
	start(t, exec.Command(tool(t, "go.etcd.io/etcd/server/v3"), "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--log-level", "error",
		"--heartbeat-interval", "50", "--election-timeout", "500", "--listen-client-urls", "http://"+address, "--advertise-client-urls", "http://"+address,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	site.Await(t, time.Minute, "etcd to serve", func() error {
		_, err := pb.NewKVClient(dial(t, address)).Range(t.Context(), &pb.RangeRequest{Key: []byte("a")})
		return err
	})
	return address
}

func dial(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(1<<30)))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func errorUnless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

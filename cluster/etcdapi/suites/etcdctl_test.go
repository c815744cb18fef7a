package suites

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

func TestEtcdctl(t *testing.T) {
	onlyWithAll(t)
	s, etcdctl := site.Start(t, site.Config{Binary: heliograph}), tool(t, "go.etcd.io/etcd/etcdctl/v3")
	primary, mirror := s.Settle()
	at := func(endpoints, line string) []string {
		return append([]string{"--endpoints", endpoints}, strings.Fields(line)...)
	}
	both := strings.Join(s.Endpoints(), ",")
	expect := func(line, want string) {
		t.Helper()
		if out, err := try(t, etcdctl, at(both, line)...); !strings.Contains(fmt.Sprint(out, err), want) {
			t.Errorf("etcdctl %s lacks %q:\n%s\n%v", line, want, out, err)
		}
	}
	background := func(line string) *process { return start(t, exec.Command(etcdctl, at(mirror.Etcd, line)...)) }
	await := func(p *process, want string) {
		t.Helper()
		site.Await(t, time.Minute, fmt.Sprintf("%v to print %q", p.Args[3:], want), func() error { return errorUnless(strings.Contains(p.output(), want), "it has printed %q", p.output()) })
	}
	awaitKeys := func(prefix string, count int) {
		t.Helper()
		site.Await(t, time.Minute, fmt.Sprint(count, " keys under ", prefix), func() error {
			out := run(t, etcdctl, at(mirror.Etcd, "get --prefix --keys-only "+prefix)...)
			return errorUnless(len(strings.Fields(out)) == count, "there are %q", out)
		})
	}

	expect("put greeting hello", "OK")
	expect("put greeting goodbye --prev-kv", "hello")
	expect("get greeting --rev 2", "hello")
	await(background("watch greeting --rev 2"), "PUT\ngreeting\nhello\nPUT\ngreeting\ngoodbye")
	expect("compaction 3 --physical", "compacted revision 3")
	expect("get greeting --rev 2", "required revision has been compacted")
	expect("del greeting", "1")
	lease := strings.Fields(run(t, etcdctl, at(both, "lease grant 60")...))[1]
	expect("put service up --lease "+lease, "OK")
	expect("lease keep-alive --once "+lease, "keepalived with TTL(60)")
	expect("lease timetolive --keys "+lease, "attached keys([service])")
	expect("lease revoke "+lease, "revoked")
	expect("member list", "started, n1, heliograph://"+s.Nodes[1].Peer+", http://"+s.Nodes[1].Etcd)
	expect("endpoint status --cluster", "3.7.4")
	expect("endpoint hashkv --cluster", mirror.Etcd)
	expect("defrag", "Finished defragmenting")
	expect("member remove 1234", "heliograph member remove")
	expect("user list", "--token-file")
	run(t, etcdctl, at(both, "endpoint health --cluster")...)
	if out, err := try(t, etcdctl, at(mirror.Etcd, "snapshot save "+t.TempDir()+"/snapshot")...); !strings.Contains(fmt.Sprint(err), "heliograph backup") {
		t.Errorf("snapshot save: %s, %v", out, err)
	}

	t.Log("a lock and an election, through a failover")
	holder, leader, observer := background("lock --ttl 3 jobs"), background("elect boss first"), background("elect --listen boss")
	await(holder, "jobs/")
	await(observer, "first")
	waiter, follower := background("lock jobs echo locked"), background("elect boss second")
	awaitKeys("jobs/", 2)
	awaitKeys("boss/", 2)
	primary.Kill()
	primary.Start()
	s.Settle()
	if waiter.output() != "" || follower.output() != "" {
		t.Errorf("the waiter has printed %q, and the follower %q", waiter.output(), follower.output())
	}
	holder.kill()
	leader.stop(syscall.SIGINT)
	await(waiter, "locked")
	await(observer, "second")

	status, err := primary.Status()
	check(t, err)
	for _, member := range status.Members {
		if member.Name == primary.Name {
			expect("move-leader "+member.ID, "Leadership transferred")
		}
	}
	if now, _ := s.Settle(); now != primary {
		t.Errorf("the primary is %s after move-leader", now.Name)
	}

	out := run(t, etcdctl, at(both, "check perf --load m --auto-compact --auto-defrag")...)
	if t.Log(out[max(0, len(out)-300):]); strings.Contains(out, "FAIL") || !strings.HasSuffix(out, "PASS") {
		t.Error("check perf did not pass")
	}
}

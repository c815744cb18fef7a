package suites

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

const (
	postgresPrograms = "/usr/lib/postgresql/15/bin"
	// Patroni gives up its lock after retryTimeout without an answer, and loses it after leaderTTL.
	leaderTTL, retryTimeout = 20 * time.Second, 8 * time.Second
)

// postgres is a Patroni, and the PostgreSQL that it runs.
type postgres struct {
	t               *testing.T
	name, host, dir string
	config          string
	owner           *syscall.Credential
	patroni         *process
}

func newPostgres(t *testing.T, name string, s *site.Site, token string) *postgres {
	// PostgreSQL does not run as root, and its user cannot reach into a test's own directory.
	dir, err := os.MkdirTemp("", "heliograph-patroni-") //nolint:usetesting // See above.
	check(t, err)
	p := &postgres{t: t, name: name, host: site.RandomHost(), dir: dir, config: filepath.Join(dir, "patroni.yml")}
	t.Cleanup(func() {
		p.crashPostgres()
		os.RemoveAll(dir)
	})
	check(t, os.WriteFile(p.config, fmt.Appendf(nil, `
scope: shop
name: %[1]s
restapi: {listen: "%[2]s:8008", connect_address: "%[2]s:8008"}
etcd3: {hosts: "%[4]s", username: patroni, password: %[5]s}
bootstrap:
  dcs: {ttl: %[7]v, loop_wait: 2, retry_timeout: %[8]v, postgresql: {use_pg_rewind: true, parameters: {unix_socket_directories: ""}}}
  initdb: [data-checksums]
  pg_hba: ["host all all 127.0.0.0/8 trust", "host replication all 127.0.0.0/8 trust"]
postgresql:
  listen: "%[2]s:5432"
  connect_address: "%[2]s:5432"
  data_dir: %[3]s/data
  pgpass: %[3]s/pgpass
  bin_dir: %[6]s
  authentication: {superuser: {username: postgres, password: unused}, replication: {username: replicator, password: unused}}
`, name, p.host, dir, strings.Join(s.Endpoints(), ","), token, postgresPrograms, leaderTTL.Seconds(), retryTimeout.Seconds()), 0o600))
	if os.Getuid() == 0 {
		owner, err := user.Lookup("postgres")
		check(t, err)
		uid, uidErr := strconv.Atoi(owner.Uid)
		gid, gidErr := strconv.Atoi(owner.Gid)
		check(t, cmp.Or(uidErr, gidErr, os.Chown(dir, uid, gid), os.Chown(p.config, uid, gid)))
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	p.start()
	return p
}

func (p *postgres) start() {
	command := exec.Command("patroni", p.config)
	command.Dir, command.Env, command.SysProcAttr = p.dir, []string{"PATH=/usr/bin:/bin", "HOME=" + p.dir}, &syscall.SysProcAttr{Credential: p.owner}
	p.patroni = start(p.t, command)
}

// crashPostgres stops the server with no checkpoint. It is not in Patroni's group of processes.
func (p *postgres) crashPostgres() {
	text, _ := os.ReadFile(filepath.Join(p.dir, "data/postmaster.pid")) // Without it, none runs.
	first, _, _ := strings.Cut(string(text), "\n")
	if pid, err := strconv.Atoi(first); err == nil {
		_ = syscall.Kill(pid, syscall.SIGQUIT) // It may have ended.
	}
}

func (p *postgres) query(sql string) (string, error) {
	return try(p.t, filepath.Join(postgresPrograms, "psql"), "-XAtq", "-h", p.host, "-U", "postgres", "-c", sql)
}

func (p *postgres) await(sql, want string) {
	p.t.Helper()
	site.Await(p.t, 2*time.Minute, fmt.Sprintf("%q on %s to give %s", sql, p.name, want), func() error {
		time.Sleep(200 * time.Millisecond) // Each try starts two processes.
		got, err := p.query(sql)
		return cmp.Or(err, errorUnless(got == want, "it gives %q", got))
	})
}

func (p *postgres) must(sql string) string {
	p.t.Helper()
	out, err := p.query(sql)
	check(p.t, err)
	return out
}

func TestPatroni(t *testing.T) {
	onlyWithAll(t)
	const token, inRecovery, rows = "a-patroni-token-that-is-long-enough", "select pg_is_in_recovery()", "select count(*) from sales"
	s := site.Start(t, site.Config{Binary: heliograph, Token: adminToken, Flags: []string{
		"--token-file", writeFile(t, "tokens", "admin "+adminToken+"\nwrite "+token+" name=patroni trees=etcd\n"),
	}})
	first := newPostgres(t, "first", s, token)
	first.await(inRecovery, "f")
	first.must("create table sales (n int); insert into sales values (1)")
	second := newPostgres(t, "second", s, token)
	second.await(rows, "1")

	t.Log("switchover")
	site.Await(t, time.Minute, "the switchover", func() error {
		out, err := try(t, "patronictl", "-c", first.config, "switchover", "--leader", "first", "--candidate", "second", "--force")
		return cmp.Or(err, errorUnless(strings.Contains(out, "Successfully"), "%s", out))
	})
	second.await(inRecovery, "f")
	second.must("insert into sales values (2)")
	first.await(rows, "2")

	// Each loss lasts for longer than Patroni's lock would, if it were not renewed.
	const life = "select pg_postmaster_start_time(), left(pg_walfile_name(pg_current_wal_lsn()), 8)"
	began, logged := second.must(life), len(second.patroni.output())
	writeThrough := func(loss string) {
		t.Log(loss)
		for until := time.Now().Add(leaderTTL + 3*time.Second); time.Now().Before(until); time.Sleep(250 * time.Millisecond) {
			second.must("insert into sales values (3)")
		}
	}
	for _, n := range s.Nodes {
		n.Kill()
		writeThrough(n.Name + " is killed")
		n.Start()
		s.Settle()
	}
	for _, n := range s.Nodes[:2] {
		n.Signal(syscall.SIGSTOP)
		writeThrough(n.Name + " is frozen")
		n.Signal(syscall.SIGCONT)
		s.Settle()
	}
	if now, log := second.must(life), second.patroni.output()[logged:]; now != began || strings.Contains(log, "emot") {
		t.Fatalf("PostgreSQL's start and timeline were %s, and are %s; Patroni logged:\n%s", began, now, log)
	}

	t.Log("failover")
	sold := second.must(rows)
	first.await(rows, sold)
	second.patroni.kill()
	second.crashPostgres()
	first.await(inRecovery, "f")
	first.must("insert into sales values (4)")
	second.start()
	second.await(rows, first.must(rows))
}

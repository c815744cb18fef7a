package cluster_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

func TestSecretsEncryptRefuseAndRotate(t *testing.T) {
	old, fresh, token := cluster.NewSecret(), cluster.NewSecret(), cluster.NewSecret()
	file := filepath.Join(t.TempDir(), "secret")
	setSecrets := func(lines ...string) {
		must(t, os.WriteFile(file+".new", []byte(strings.Join(lines, "\n")), 0o600))
		must(t, os.Rename(file+".new", file))
	}
	setSecrets(old, fresh)
	s, p, m, _ := newTrio(t, func(m *member) {
		m.heard = new(lockedBuffer)
		m.config.Security = cluster.SecurityConfig{SecretFile: file, Tokens: map[string]cluster.Access{token: cluster.AccessAdmin}}
	})
	load := s.startLoad(2, 16, m.tree())
	turnedAway := func(name string, secrets ...[]byte) {
		stranger := s.add(name)
		stranger.config.Security = cluster.SecurityConfig{Secrets: secrets}
		stranger.start()
		s.await(name+" to learn why it is refused", func() bool { return strings.Contains(strings.Join(stranger.status().Warnings, ""), "secret") })
		if stranger.status().Role != kv.RoleJoining || p.sees(stranger).Name != "" {
			t.Fatalf("%s was admitted", name)
		}
		stranger.kill()
	}
	turnedAway("wrong", []byte(cluster.NewSecret()))
	turnedAway("none")

	setSecrets(fresh)
	newcomer := s.add("r")
	newcomer.config.Security = cluster.SecurityConfig{Secrets: [][]byte{[]byte(fresh)}}
	newcomer.start().awaitReady()
	turnedAway("retired", []byte(old))
	load.awaitMore(100)
	load.finish()

	if _, err := kv.Dial(s.ctx(), kv.ClientConfig{Endpoints: []string{p.node().APIAddr()}, Token: old}); !errors.Is(err, kv.ErrUnauthorized) {
		t.Fatalf("a wrong token got %v", err)
	}
	var backup bytes.Buffer
	must(t, p.node().Backup(s.ctx(), &backup))
	status, err := json.Marshal(p.status())
	must(t, err)
	s.kill(p)
	shown := s.log.String() + string(status) + backup.String() + filesIn(t, p.config.Dir) + m.heard.String()
	for _, secret := range []string{old, fresh, token} {
		if strings.Contains(shown, secret) {
			t.Error("a secret is in the log, the status, a backup, the directory or the traffic")
		}
	}
	if strings.Contains(m.heard.String(), "load-") {
		t.Error("keys crossed the network in the clear")
	}
}

func TestJunkOnEitherPortHarmsNothing(t *testing.T) {
	for name, secrets := range map[string][][]byte{"plain": nil, "with a secret": {[]byte(cluster.NewSecret())}} {
		t.Run(name, func(t *testing.T) {
			s, p, _, _ := newTrio(t, func(m *member) { m.config.Security.Secrets = secrets })
			term := p.status().Term
			load := s.startLoad(2, 16, s.dial().Tree("t"))
			for i := range 300 {
				target := s.members[i%3]
				conn, err := net.Dial("tcp", []string{target.host.listener.Addr().String(), target.node().APIAddr()}[i%2])
				must(t, err)
				t.Cleanup(func() { conn.Close() })
				junk := []byte([]string{"", "HLGR\r\n", "\x16\x03\x01", "POST /v1/rpc/write HTTP/1.1\r\n", "GET / HTTP/1.1\r\n\r\n"}[i%5])
				for range s.random.IntN(3) * 2000 {
					junk = append(junk, byte(s.random.Uint32()))
				}
				_, _ = conn.Write(junk) // The node may hang up first.
			}
			load.awaitMore(100)
			s.add("r").start().awaitReady()
			if load.finish(); p.status().Term != term {
				t.Fatal("there was an election")
			}
		})
	}
}

//go:build unix

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/localsite"
)

// TestScripts plays testdata/*.txtar. Each script has free addresses in $API0
// to $API4 and $PEER0 to $PEER4. $API0 stands in for the default address.
func TestScripts(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	if testing.Short() {
		// These are the commands with goroutines of their own.
		scripts = []string{"testdata/backup.txtar", "testdata/import.txtar", "testdata/drill.txtar"}
	}
	testscript.Run(t, testscript.Params{
		Files:               scripts,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			const nodes = 5
			port, err := localsite.FreePorts(2 * nodes)
			for i := range nodes {
				env.Setenv("API"+strconv.Itoa(i), localsite.Address(port+i))
				env.Setenv("PEER"+strconv.Itoa(i), localsite.Address(port+nodes+i))
			}
			env.Setenv("PORT0", strconv.Itoa(port))
			env.Setenv("HELIOGRAPH_API", env.Getenv("API0"))
			env.Setenv("HELIOGRAPH_ENDPOINTS", env.Getenv("API0"))
			env.Setenv("HELIOGRAPH_TIMEOUT", patience.String())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "await": await, "damage": damage, "certificate": certificate, "capture": capture, "keypair": keypair,
		},
	})
}

// exits STATUS COMMAND... runs a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// await PATTERN COMMAND... repeats a command until it succeeds with matching output.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for began := time.Now(); ts.Exec(args[1], args[2:]...) != nil || !pattern.MatchString(ts.ReadFile("stdout")); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > patience {
			ts.Fatalf("no match for %s", args[0])
		}
	}
}

// capture VARIABLE PATTERN sets a variable to the pattern's group in the last output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// damage FILE writes FILE.cut, which lacks the last byte, and FILE.flipped, with one bit changed.
func damage(ts *testscript.TestScript, _ bool, args []string) {
	content := []byte(ts.ReadFile(args[0]))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".cut"), content[:len(content)-1], 0o600))
	content[len(content)/2] ^= 1
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".flipped"), content, 0o600))
}

// certificate NAME writes a self-signed NAME.crt for 127.0.0.1 with that common name, and NAME.key.
func certificate(ts *testscript.TestScript, _ bool, args []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: args[0]}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".crt"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

// keypair NAME writes a secret key of age's to NAME.key, and its public key to NAME.pub.
func keypair(ts *testscript.TestScript, _ bool, args []string) {
	identity, err := age.GenerateX25519Identity()
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".key"), []byte(identity.String()+"\n"), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]+".pub"), []byte(identity.Recipient().String()+"\n"), 0o600))
}

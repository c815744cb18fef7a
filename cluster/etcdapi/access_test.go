package etcdapi

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/internal/front/fronttest"
)

func as(t *testing.T, token string) context.Context {
	if token == "none" {
		return t.Context()
	}
	return metadata.AppendToOutgoingContext(t.Context(), "token", token)
}

func serveGuarded(t *testing.T) *Server {
	server := must(Serve(t.Context(), fronttest.OpenGuarded(t, cluster.Config{}).Node, Config{Listen: "127.0.0.1:0", Tree: "ours"}))
	t.Cleanup(func() { server.Close() })
	return server
}

func TestEveryMethodAgainstEveryKindOfToken(t *testing.T) {
	const readers, writers = fronttest.OurReaders, fronttest.OurWriters
	key, put := []byte("k"), &pb.PutRequest{Key: []byte("k")}
	rules := map[string]struct {
		tokens  string
		request proto.Message
	}{
		"Range": {readers, everyKey()}, "RangeStream": {readers, everyKey()}, "Watch": {readers, creating(&pb.WatchCreateRequest{Key: key})},
		"Put": {writers, put}, "DeleteRange": {writers, &pb.DeleteRangeRequest{Key: key}}, "Compact": {tokens: writers},
		"Txn":        {writers, &pb.TxnRequest{Failure: []*pb.RequestOp{{Request: &pb.RequestOp_RequestPut{RequestPut: put}}}}},
		"LeaseGrant": {tokens: writers}, "LeaseRevoke": {tokens: writers}, "LeaseKeepAlive": {tokens: writers},
		"LeaseTimeToLive": {tokens: readers}, "LeaseLeases": {tokens: readers},
		"Status": {tokens: readers}, "Alarm": {tokens: readers}, "Hash": {tokens: readers}, "HashKV": {tokens: readers}, "Defragment": {tokens: readers},
		"MoveLeader": {tokens: fronttest.Admins}, "MemberList": {tokens: "none " + fronttest.Readers},
		"Authenticate": {tokens: fronttest.Anyone}, "AuthStatus": {tokens: fronttest.Anyone},
	}
	c := dial(t, serveGuarded(t))
	for name, described := range describedMethods() {
		rule, ruled := rules[path.Base(name)]
		if _, served := methods[name]; !served {
			t.Errorf("%s is not in the table of methods", name)
		}
		for token := range strings.FieldsSeq(fronttest.Anyone) {
			request, reply := rule.request, proto.Message(dynamicpb.NewMessage(described.Output()))
			if request == nil {
				request = dynamicpb.NewMessage(described.Input())
			}
			if described.Name() == "Watch" {
				reply = new(pb.WatchResponse)
			}
			stream := must(c.conn.NewStream(as(t, token), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name))
			_ = stream.SendMsg(request) // A refusal shows in the reply.
			err := stream.RecvMsg(reply)
			answer := fmt.Sprint(err, reply)
			refused := strings.Contains(answer, "permission denied") || strings.Contains(answer, "invalid auth token") || strings.Contains(answer, "user name is empty")
			if !ruled && (status.Code(err) != codes.Unimplemented || !strings.Contains(answer, "'heliograph ")) {
				t.Errorf("%s has no rule, and answers %s", name, answer)
			} else if ruled && refused == slices.Contains(strings.Fields(rule.tokens), token) {
				t.Errorf("%s with the token %s answers %s", name, token, answer)
			}
		}
	}
}

func TestATokenIsThePasswordAndOwnsItsLeases(t *testing.T) {
	c := dial(t, serveGuarded(t))
	auth := pb.NewAuthClient(c.conn)
	_, err := auth.Authenticate(t.Context(), &pb.AuthenticateRequest{Name: "admin", Password: "wrong"})
	wantError(t, err, "authentication failed")
	ours := as(t, must(auth.Authenticate(t.Context(), &pb.AuthenticateRequest{Name: "anything", Password: "ours-write"})).Token)
	own, foreign := must(c.LeaseGrant(ours, &pb.LeaseGrantRequest{TTL: 100})), must(c.LeaseGrant(as(t, "admin"), &pb.LeaseGrantRequest{TTL: 100}))
	if listed := must(c.LeaseLeases(ours, new(pb.LeaseLeasesRequest))).Leases; len(listed) != 1 || listed[0].ID != own.ID {
		t.Errorf("the token sees the leases %v", listed)
	}
	_, err = c.LeaseRevoke(ours, &pb.LeaseRevokeRequest{ID: foreign.ID})
	wantError(t, err, "permission denied")
	if members := must(pb.NewClusterClient(c.conn).MemberList(t.Context(), new(pb.MemberListRequest))).Members; len(members) != 1 || members[0].Name != "" {
		t.Errorf("a stranger sees %v", members)
	}
	_, err = pb.NewAuthClient(dial(t, serveAlone(t)).conn).Authenticate(t.Context(), new(pb.AuthenticateRequest))
	wantError(t, err, "authentication is not enabled")
}

func TestTheAuditHasWhatATransactionDid(t *testing.T) {
	var log bytes.Buffer
	node := must(cluster.Open(t.Context(), cluster.Config{Dir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	c := dial(t, serve(t, node))
	deleting := func(start string) []*pb.RequestOp {
		return []*pb.RequestOp{{Request: &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(start), RangeEnd: []byte("z")}}}}
	}
	must(c.Txn(t.Context(), &pb.TxnRequest{Compare: []*pb.Compare{{Key: []byte("k"), Result: pb.Compare_GREATER}}, Success: deleting("passed"), Failure: deleting("done")}))
	must(c.Compact(t.Context(), &pb.CompactionRequest{Revision: 1}))
	node.Close()
	if text := log.String(); !strings.Contains(text, "start=done end=z from=127.0.0.1:") || strings.Contains(text, "passed") || !strings.Contains(text, "action=compact") {
		t.Errorf("the log has:\n%s", text)
	}
}

func TestCertificatesCountInGRPCAndJSON(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "reader"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	authority, pair := filepath.Join(t.TempDir(), "ca"), []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}}
	must(0, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	node := must(cluster.Open(t.Context(), cluster.Config{Dir: t.TempDir(), Security: cluster.SecurityConfig{
		TLS: &tls.Config{Certificates: pair}, TLSClientCAFile: authority, Grants: []cluster.Grant{{CommonName: "reader", Access: cluster.AccessRead}},
	}}))
	defer node.Close()
	server, roots := serve(t, node), x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(signed)))

	for shown, want := range map[*tls.Config][2]string{
		{RootCAs: roots, Certificates: pair}: {"revision", "permission denied"},
		{RootCAs: roots}:                     {"user name is empty", "user name is empty"},
	} {
		c := dial(t, server, grpc.WithTransportCredentials(credentials.NewTLS(shown)))
		wantError(t, errors.New(fmt.Sprint(c.Range(t.Context(), everyKey()))), want[0])
		wantError(t, errors.New(fmt.Sprint(c.Put(t.Context(), &pb.PutRequest{Key: []byte("k")}))), want[1])
		// Like curl, this client offers HTTP/2 too.
		web := &http.Client{Transport: &http.Transport{TLSClientConfig: shown.Clone(), ForceAttemptHTTP2: true}}
		for i, route := range []string{"range", "put"} {
			response := must(web.Post("https://"+server.Addr()+"/v3/kv/"+route, "", strings.NewReader(`{"key":"aw=="}`))) //nolint:bodyclose // It is, below.
			wantError(t, errors.New(string(must(io.ReadAll(response.Body)))), want[i])
			response.Body.Close()
		}
	}
	_, err := dial(t, server).Range(t.Context(), everyKey())
	wantError(t, err, "Unavailable")
}

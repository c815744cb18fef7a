package etcdapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// maxJSONBytes has room for the largest request in base64.
const maxJSONBytes = 3 << 20

// jsonRouter takes the paths from etcd's own description of its services. Its generated gateway would
// need a second gRPC connection, behind which a caller's certificate and budget are lost.
func (s *Server) jsonRouter() front.Router {
	probe := func(serve func(http.ResponseWriter, *front.Request) error, parameters ...string) front.Methods {
		return front.Methods{http.MethodGet: {Serve: serve, Operation: service.Probe, Parameters: parameters}}
	}
	routes := map[string]front.Methods{
		"/version": probe(sendVersion),
		"/health":  probe(s.sendHealth, "serializable", "exclude"),
		"/livez":   probe(sendLiveness, "verbose", "exclude"),
		"/readyz":  probe(s.sendHealth, "verbose", "exclude"),
	}
	for name, described := range describedMethods() {
		rule := proto.GetExtension(described.Options(), annotations.E_Http).(*annotations.HttpRule)
		// The call checks its own access, so that it is refused in etcd's words.
		route := front.Route{Operation: service.Probe, Serve: func(w http.ResponseWriter, r *front.Request) error {
			return s.serveJSON(w, r, methods[name])
		}}
		for _, binding := range append(slices.Clip(rule.GetAdditionalBindings()), rule) {
			if path := binding.GetPost(); path != "" {
				routes[path] = front.Methods{http.MethodPost: route}
			}
		}
	}
	return func(path string, _ *front.Request) front.Methods {
		if rest, old := strings.CutPrefix(path, "/v3beta/"); old {
			path = "/v3/" + rest
		}
		if methods, known := routes[path]; known {
			return methods
		}
		return unknownRoute
	}
}

var unknownRoute = func() front.Methods {
	route := front.Route{Operation: service.Probe, Serve: func(http.ResponseWriter, *front.Request) error {
		const detail = "this port speaks etcd's protocol, under /v3/; Heliograph's own API and its metrics are on the port of --api"
		return &front.Problem{Status: http.StatusNotFound, Code: "no_such_route", Detail: detail}
	}}
	return front.Methods{http.MethodGet: route, http.MethodPost: route, http.MethodPut: route, http.MethodDelete: route}
}()

func (s *Server) serveJSON(w http.ResponseWriter, r *front.Request, m method) error {
	credentials := front.CredentialsOf(r.Request)
	if token := r.Header.Get("Authorization"); token != "" {
		credentials.Token, credentials.HasToken = bareToken(token), true
	}
	w.Header().Set("Content-Type", "application/json")
	out := &jsonWire{w: w, r: r, streams: m.streams}
	c := s.newCall(r.Context(), out, credentials)
	c.requiresLeader = r.Header.Get(runtime.MetadataHeaderPrefix+rpctypes.MetadataRequireLeaderKey) == rpctypes.MetadataHasLeader
	c.prepare = out.readBody
	if err := c.serve(m); err != nil {
		out.fail(status.Convert(err))
	}
	return nil
}

// jsonWire is the [wire] of a call in JSON. A stream's requests are all in the body, and its replies are lines.
type jsonWire struct {
	w        http.ResponseWriter
	r        *front.Request
	streams  bool
	requests *json.Decoder
	messages int
	begun    bool
}

func (j *jsonWire) readBody(c *call) error {
	if err := j.r.CheckOrigin(&c.caller); err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	limit := int64(maxJSONBytes)
	// A stream keeps its body for as long as it lasts, and a stranger can only authenticate.
	if j.streams || c.caller.Lacks(service.Greet) {
		limit = service.SmallMessageBytes
	}
	body, err := front.ReadBody(j.w, j.r, "the request", limit)
	if problem, ok := errors.AsType[*front.Problem](err); ok {
		return status.Error(codes.InvalidArgument, problem.Detail)
	}
	// Keys and values are in base64, so each brace is a message. An operation has up to three.
	if j.messages = bytes.Count(body, []byte("{")); j.messages > 3*model.MaxBatchOps {
		return rpctypes.ErrGRPCTooManyOps
	}
	j.requests = json.NewDecoder(bytes.NewReader(body))
	return err
}

func (j *jsonWire) receiveNext(request proto.Message) error {
	var text json.RawMessage
	err := j.requests.Decode(&text)
	if err == nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(text, request)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return status.Errorf(codes.InvalidArgument, "the request is not this route's JSON: %.200v", err)
	}
	return err
}

func (j *jsonWire) receiveOnly(c *call, request proto.Message) (sizeBytes int, err error) {
	if err := c.caller.AwaitOps(c.ctx, j.messages); err != nil {
		return 0, err
	}
	if err := j.receiveNext(request); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return proto.Size(request), nil
}

func (j *jsonWire) send(c *call, reply proto.Message) (*parcel, error) {
	var opening, ending []byte
	if j.streams {
		opening, ending = []byte(`{"result":`), []byte("}\n")
	}
	body, err := protojson.MarshalOptions{UseProtoNames: true}.MarshalAppend(opening, reply)
	if err != nil {
		return nil, err
	}
	body, j.begun = append(body, ending...), true

	// The outbox may hang up at any time, but the writer must not be used once this has returned.
	var hangingUp sync.Mutex
	writing := true
	p := c.server.outbox.post(len(body), func() {
		hangingUp.Lock()
		defer hangingUp.Unlock()
		if writing {
			front.BreakOff(j.w)
		}
	}, nil)
	defer func() {
		p.finish()
		hangingUp.Lock()
		defer hangingUp.Unlock()
		writing = false
	}()
	paced := front.Paced(j.w)
	for piece := range slices.Chunk(body, pieceBytes) {
		if _, err := paced.Write(piece); err != nil {
			return nil, err
		}
		p.sent(len(piece))
	}
	if j.streams {
		return nil, http.NewResponseController(j.w).Flush()
	}
	return nil, nil
}

// fail gives the message twice, since clients of different ages read different fields.
func (j *jsonWire) fail(failure *status.Status) {
	type jsonError struct {
		Error   string `json:"error"`
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	body := jsonError{failure.Message(), int(failure.Code()), failure.Message()}
	out := json.NewEncoder(front.Paced(j.w))
	if !j.begun {
		if j.requests == nil {
			j.w.Header().Set("Connection", "close") // Otherwise the server would wait for the body before it replied.
		}
		j.w.WriteHeader(runtime.HTTPStatusFromCode(failure.Code()))
		_ = out.Encode(body) // It fails only if the client has gone.
	} else if j.streams {
		_ = out.Encode(map[string]jsonError{"error": body})
	}
}

func sendVersion(w http.ResponseWriter, r *front.Request) error {
	return front.Send(w, r, "application/json", fmt.Appendf(nil, `{"etcdserver":%q,"etcdcluster":%q,"storage":%[2]q}`, protocolVersion, clusterVersion))
}

func sendLiveness(w http.ResponseWriter, r *front.Request) error {
	return front.Send(w, r, "text/plain", []byte("ok\n"))
}

// sendHealth makes a read, and tells nothing of it but whether that worked.
func (s *Server) sendHealth(w http.ResponseWriter, r *front.Request) error {
	stale, err := r.Query.Flag("serializable")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), leaderlessAfter)
	defer cancel()
	_, err = s.self.Lookup(ctx, lookupOf(s.revisionsQuery(), stale))
	if err == nil && s.self.Route().Level > messages.FirstLevel {
		return front.Send(w, r, "application/json", []byte(`{"health":"true","reason":""}`))
	}
	reason := "RAFT NO LEADER"
	if !errors.Is(err, model.ErrUnavailable) {
		reason = "THE TREE CANNOT BE SERVED"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusServiceUnavailable)
	_, _ = fmt.Fprintf(w, `{"health":"false","reason":%q}`, reason) // It fails only if the client has gone.
	return nil
}

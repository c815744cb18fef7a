package service_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// need is what a method must ask of its caller and its node.
type need struct {
	tokens    string
	onWitness bool
}

var (
	greeting      = need{"read write backup admin", true}
	observing     = need{"read write admin", true}
	reading       = need{"read write admin", false}
	writing       = need{"write admin", false}
	copying       = need{"backup admin", false}
	administering = need{"admin", false}
)

// needs has every method of Caller and Once, so that a new one cannot go unchecked.
var needs = map[string]need{
	"Status": observing, "OwnStatus": observing, "Metrics": observing, "Endpoints": greeting,
	"Get": reading, "Lookup": reading, "Read": reading, "Scan": reading, "Watch": reading, "Follow": reading, "Trees": reading, "StaleTrees": reading, "Links": reading,
	"Write": writing, "Sweep": writing, "DeleteSet": writing, "Lock": writing, "TryLock": writing, "Acquire": writing,
	"Backup": copying, "Failover": administering, "ChangeMember": administering,
	"ChangeLinks": administering, "WaitLink": administering, "Drain": administering, "BeginCheck": administering,
}

// notOperations need no access, or have a test of their own.
var notOperations = []string{
	"Admit", "AdmitTo", "Anonymous", "Call", "Certified", "Client", "Close", "Lacks", "Once", "Ready", "Route", "TakesTokens",
	"AwaitOps", "AwaitRequest", "DropReply", "Gather", "Gathered", "HoldReply", "HoldRequest", "StreamTo",
}

// invoke calls a method with empty arguments, and returns its error.
func invoke(t *testing.T, method reflect.Value) error {
	var arguments []reflect.Value
	for kind := range method.Type().Ins() {
		switch {
		case kind == reflect.TypeFor[context.Context]():
			arguments = append(arguments, reflect.ValueOf(t.Context()))
		case kind == reflect.TypeFor[*messages.Write]():
			arguments = append(arguments, reflect.ValueOf(&messages.Write{Ops: []*messages.Op{{}}}))
		case kind.Kind() == reflect.Pointer:
			arguments = append(arguments, reflect.New(kind.Elem()))
		default:
			arguments = append(arguments, reflect.Zero(kind))
		}
	}
	results := method.Call(arguments)
	err, _ := reflect.TypeAssert[error](results[len(results)-1])
	return err
}

// checkAccess makes a call with each token, on a data node and on a witness.
func checkAccess(t *testing.T, name string, needed need, call func(*service.Caller) error) {
	t.Helper()
	for _, witness := range []bool{false, true} {
		for _, token := range []string{"", "wrong", "read", "write", "backup", "admin"} {
			var want error
			switch {
			case token == "" || token == "wrong":
				want = model.ErrUnauthorized
			case !strings.Contains(needed.tokens, token):
				want = model.ErrForbidden
			case witness && !needed.onWitness:
				want = service.ErrWitness
			}
			n := &node{witness: witness}
			err := call(identify(serve(t, n), token))
			for _, refusal := range []error{model.ErrUnauthorized, model.ErrForbidden, service.ErrWitness} {
				if errors.Is(err, refusal) != errors.Is(want, refusal) || want != nil && n.calls.Load() > 0 {
					t.Fatalf("%s with token %q, witness %v: got %v after %d calls, want %v", name, token, witness, err, n.calls.Load(), want)
				}
			}
		}
	}
}

func TestEveryMethodChecksItsAccess(t *testing.T) {
	for _, receiver := range []func(*service.Caller) reflect.Value{
		func(c *service.Caller) reflect.Value { return reflect.ValueOf(c) },
		func(c *service.Caller) reflect.Value { return reflect.ValueOf(c.Once()) },
	} {
		for method := range receiver(nil).Type().Methods() {
			needed, known := needs[method.Name]
			if known {
				checkAccess(t, method.Name, needed, func(c *service.Caller) error { return invoke(t, receiver(c).Method(method.Index)) })
			} else if !slices.Contains(notOperations, method.Name) {
				t.Errorf("say what access %s needs", method.Name)
			}
		}
	}
}

func TestASingleCallNeedsTheAccessOfItsKind(t *testing.T) {
	for call, needed := range map[*messages.Call]need{
		messages.LinkQueryCall():                                                         reading,
		{Request: &messages.Call_Batch{Batch: new(messages.Batch)}}:                      writing,
		{Request: &messages.Call_Verify{Verify: new(messages.CheckOrder)}}:               administering,
		{Request: &messages.Call_Failover{Failover: new(messages.Failover)}}:             administering,
		{Request: &messages.Call_MemberChange{MemberChange: new(messages.MemberChange)}}: administering,
		{Request: &messages.Call_LinkChange{LinkChange: new(messages.LinkChange)}}:       administering,
	} {
		checkAccess(t, call.String(), needed, func(c *service.Caller) error {
			_, err := c.Once().Call(t.Context(), call)
			return err
		})
	}
}

func TestASingleCallCannotPoseAsTheSitesOwn(t *testing.T) {
	n := new(node)
	write := &messages.Write{Tree: "t", Ops: []*messages.Op{{Key: []byte("k")}}}
	step := &messages.Batch{Lane: 1, Sequence: 1, Writes: []*messages.Write{write}, LinkStep: new(messages.LinkStep)}
	for _, call := range []*messages.Call{{}, {Request: &messages.Call_Batch{Batch: step}}} {
		_, err := identify(serve(t, n), "admin").Once().Call(t.Context(), call)
		wantError(t, call.String(), err, model.ErrInvalid)
	}
	if n.calls.Load() > 0 {
		t.Error("a call reached the node")
	}
}

func TestTheHostNeedsNoTokenButAWitnessRefusesIt(t *testing.T) {
	for witness, want := range map[bool]error{false: nil, true: service.ErrWitness} {
		_, err := serve(t, &node{witness: witness}).Host().Client().Tree("t").Put(t.Context(), "k", nil)
		wantError(t, "put", err, want)
	}
}

func TestAProbeGivesTheSitesReasonOnlyWithAToken(t *testing.T) {
	for token, want := range map[string]string{"": "", "wrong": "", "read": "n1 is behind"} {
		if _, reason, err := identify(serve(t, new(node)), token).Ready(t.Context()); reason != want || err != nil {
			t.Errorf("with token %q: got %q, %v", token, reason, err)
		}
	}
}

package rest

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

type description struct {
	Paths map[string]struct {
		Parameters []reference
		Operations map[string]describedOperation `yaml:",inline"`
	}
	Components struct {
		Parameters map[string]struct{ Name, In string }
		Schemas    map[string]describedSchema
	}
}

type reference struct {
	Ref string `yaml:"$ref"`
}

type describedOperation struct {
	Access     string `yaml:"x-access"`
	Tags       []string
	Parameters []reference
}

type describedSchema struct {
	Ref        string            `yaml:"$ref"`
	AllOf      []describedSchema `yaml:"allOf"`
	Properties map[string]yaml.Node
	Enum       []string
}

var inAnyOrder = cmp.Options{cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()}

func readDescription(t *testing.T) (d description) {
	t.Helper()
	if err := yaml.Unmarshal(openAPI, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestTheDescriptionHasExactlyTheRoutes(t *testing.T) {
	type operation struct {
		Access    string
		OnWitness bool
		Query     []string
	}
	served, described := map[string]operation{}, map[string]operation{}
	for pattern, methods := range routes {
		// The dashboard's files are not for other programs.
		if strings.HasPrefix(pattern, dashboardPrefix) {
			continue
		}
		for method, r := range methods {
			served[method+" "+pattern] = operation{r.Operation.Access().String(), r.Operation.OnWitness(), r.Parameters}
		}
	}
	d := readDescription(t)
	for pattern, item := range d.Paths {
		for method, o := range item.Operations {
			var query []string
			for _, ref := range o.Parameters {
				if parameter := d.Components.Parameters[path.Base(ref.Ref)]; parameter.In == "query" {
					query = append(query, parameter.Name)
				}
			}
			described[strings.ToUpper(method)+" "+pattern] = operation{o.Access, slices.Contains(o.Tags, "node"), query}
		}
	}
	if diff := cmp.Diff(served, described, inAnyOrder); diff != "" {
		t.Errorf("-routes +openapi.yaml:\n%s", diff)
	}
}

func TestTheDescriptionHasExactlyTheFieldsOfAChange(t *testing.T) {
	version, _ := kv.ParseVersion(strings.Repeat("1", 32))
	lease, _ := kv.ParseLeaseID("1")
	written := map[string][]string{}
	for _, text := range []string{"text", "\xff"} {
		var event bytes.Buffer
		writeChange(&event, kv.Change{
			Entry: kv.Entry{Key: text, Value: []byte(text), Version: version, Expires: time.Now(), Lease: lease, Revision: 2, Created: 2, Writes: 1}, EndOfBatch: true,
			Delta: &kv.Delta{Mode: kv.ModeCounter, Member: text, Cells: []kv.Cell{{Value: []byte(text)}}},
		})
		_, object, _ := bytes.Cut(event.Bytes(), []byte("data: "))
		for _, level := range [][2]string{{"Change", "delta"}, {"Delta", "cells"}, {"Cell"}} {
			var fields map[string]json.RawMessage
			if err := json.Unmarshal(object, &fields); err != nil {
				t.Fatal(err)
			}
			written[level[0]] = slices.AppendSeq(written[level[0]], maps.Keys(fields))
			object = bytes.Trim(fields[level[1]], "[]")
		}
	}
	d := readDescription(t)
	for name, fields := range written {
		if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(fields))), d.fields(d.Components.Schemas[name]), inAnyOrder); diff != "" {
			t.Errorf("%s, -written +openapi.yaml:\n%s", name, diff)
		}
	}
}

func TestTheDescriptionHasExactlyTheFields(t *testing.T) {
	d := readDescription(t)
	for name, value := range map[string]any{
		"Status": kv.Status{}, "Member": kv.Member{}, "Seeding": kv.Seeding{}, "Disk": kv.Disk{}, "Check": kv.Check{}, "Copy": kv.Copy{},
		"Reversal": kv.Reversal{}, "ConflictingWrite": kv.ConflictingWrite{},
		"Link": kv.Link{}, "LinkStatus": kv.LinkStatus{}, "LinkedSite": kv.LinkedSite{}, "Hold": jsonHold{}, "LinkChange": jsonLinkAction{}, "Drain": jsonDrain{},
		"Tree": kv.TreeInfo{}, "Page": jsonNext{}, "Problem": front.Problem{},
	} {
		if diff := cmp.Diff(jsonFields(reflect.TypeOf(value)), d.fields(d.Components.Schemas[name]), inAnyOrder); diff != "" {
			t.Errorf("%s, -%T +openapi.yaml:\n%s", name, value, diff)
		}
	}
	for _, kind := range rpcwire.ProblemKinds {
		if !slices.Contains(d.Components.Schemas["ProblemCode"].Enum, kind.Code) {
			t.Errorf("openapi.yaml lacks the problem code %s", kind.Code)
		}
	}
}

func (d description) fields(s describedSchema) []string {
	if s.Ref != "" {
		return d.fields(d.Components.Schemas[path.Base(s.Ref)])
	}
	names := slices.Collect(maps.Keys(s.Properties))
	for _, part := range s.AllOf {
		names = append(names, d.fields(part)...)
	}
	return names
}

func jsonFields(t reflect.Type) (names []string) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

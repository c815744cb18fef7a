package httpapi

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/dashboard"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpc"
	"github.com/heliograph-kv/heliograph/cluster/internal/trust"
)

type route struct {
	serve      func(*api, http.ResponseWriter, *request) error
	access     trust.Access
	parameters []string
	onWitness  bool
}

const (
	treesPrefix     = "/v1/trees/"
	dashboardPrefix = "/dashboard/"

	get  = http.MethodGet
	put  = http.MethodPut
	post = http.MethodPost
	del  = http.MethodDelete
)

// The query parameters that several routes take.
var (
	ofReads        = []string{"stale"}
	ofWrites       = []string{"min_copies"}
	ofListings     = []string{"prefix", "start", "end", "start_after", "limit", "reverse", "stale"}
	ofRangeDeletes = []string{"prefix", "start", "end", "min_copies"}
)

// routes is by pattern, then method. It stands in for http.ServeMux, which would
// redirect a key that holds "//" or "..".
var routes = map[string]map[string]route{
	"/v1/trees/{tree}/keys/{key}": {
		get: {serve: (*api).getKey, access: trust.Read, parameters: ofReads},
		put: {serve: (*api).putKey, access: trust.Write, parameters: []string{"min_copies", "ttl"}},
		del: {serve: (*api).deleteKey, access: trust.Write, parameters: ofWrites},
	},
	"/v1/trees/{tree}/keys": {
		get: {serve: (*api).listKeys, access: trust.Read, parameters: ofListings},
		del: {serve: (*api).deleteKeys, access: trust.Write, parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/counters/{key}": {
		get:  {serve: (*api).getCounter, access: trust.Read, parameters: ofReads},
		post: {serve: (*api).addToCounter, access: trust.Write, parameters: ofWrites},
		del:  {serve: (*api).deleteCounter, access: trust.Write, parameters: ofWrites},
	},
	"/v1/trees/{tree}/counters": {
		get: {serve: (*api).listCounters, access: trust.Read, parameters: ofListings},
		del: {serve: (*api).deleteCounters, access: trust.Write, parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/sets/{key}": {
		get:  {serve: (*api).getSet, access: trust.Read, parameters: []string{"stale", "member"}},
		post: {serve: (*api).changeSet, access: trust.Write, parameters: ofWrites},
		del:  {serve: (*api).deleteSet, access: trust.Write, parameters: ofWrites},
	},
	"/v1/trees/{tree}/sets": {
		get: {serve: (*api).listSets, access: trust.Read, parameters: ofListings},
		del: {serve: (*api).deleteSets, access: trust.Write, parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/registers/{key}": {
		get: {serve: (*api).getRegister, access: trust.Read, parameters: ofReads},
		put: {serve: (*api).putRegister, access: trust.Write, parameters: ofWrites},
		del: {serve: (*api).deleteRegister, access: trust.Write, parameters: ofWrites},
	},
	"/v1/trees/{tree}/registers": {
		get: {serve: (*api).listRegisters, access: trust.Read, parameters: ofListings},
		del: {serve: (*api).deleteRegisters, access: trust.Write, parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/batch": {post: {serve: (*api).applyBatch, access: trust.Write, parameters: ofWrites}},
	"/v1/trees/{tree}/watch": {get: {serve: (*api).watch, access: trust.Read, parameters: []string{"prefix", "initial"}}},
	"/v1/trees/{tree}":       {del: {serve: (*api).dropTree, access: trust.Write}},
	"/v1/trees":              {get: {serve: (*api).listTrees, access: trust.Read}},

	"/healthz":   {get: {serve: (*api).alive, access: trust.None, onWitness: true}},
	"/readyz":    {get: {serve: (*api).ready, access: trust.None, onWitness: true, parameters: []string{"role"}}},
	"/metrics":   {get: {serve: (*api).metrics, access: trust.Read, onWitness: true}},
	"/v1/status": {get: {serve: (*api).status, access: trust.Read, onWitness: true}},

	"/":                 {get: {serve: (*api).dashboardPage, access: trust.None, onWitness: true}},
	"/dashboard/{file}": {get: {serve: (*api).dashboardFile, access: trust.None, onWitness: true}},
	"/v1/openapi.yaml":  {get: {serve: (*api).sendOpenAPI, access: trust.None, onWitness: true}},

	"/v1/failover": {post: {serve: (*api).failover, access: trust.Admin}},
	"/v1/backup":   {post: {serve: (*api).backup, access: trust.Admin}},
	"/v1/members": {
		get:  {serve: (*api).listMembers, access: trust.Read},
		post: {serve: (*api).changeMember, access: trust.Admin},
	},
	"/v1/links": {
		get:  {serve: (*api).listLinks, access: trust.Read},
		post: {serve: (*api).changeLink, access: trust.Admin, parameters: []string{"timeout"}},
	},
	"/v1/drain": {
		post: {serve: (*api).drain, access: trust.Admin, parameters: []string{"timeout"}},
		del:  {serve: (*api).undrain, access: trust.Admin},
	},

	rpc.Prefix + string(rpc.Hello):    {post: {serve: (*api).rpcHello, access: trust.Read, onWitness: true}},
	rpc.Prefix + string(rpc.Status):   {post: {serve: (*api).rpcStatus, access: trust.Read, onWitness: true}},
	rpc.Prefix + string(rpc.Read):     {post: {serve: (*api).rpcRead, access: trust.Read}},
	rpc.Prefix + string(rpc.Scan):     {post: {serve: (*api).rpcScan, access: trust.Read}},
	rpc.Prefix + string(rpc.Trees):    {post: {serve: (*api).rpcTrees, access: trust.Read}},
	rpc.Prefix + string(rpc.Write):    {post: {serve: (*api).rpcWrite, access: trust.Write}},
	rpc.Prefix + string(rpc.Backup):   {post: {serve: (*api).rpcBackup, access: trust.Admin}},
	rpc.Prefix + string(rpc.Failover): {post: {serve: (*api).rpcFailover, access: trust.Admin}},
	rpc.Prefix + string(rpc.Member):   {post: {serve: (*api).rpcMember, access: trust.Admin}},
	rpc.Prefix + string(rpc.Watch):    {post: {serve: (*api).rpcWatch, access: trust.Read}},
	rpc.Prefix + string(rpc.Links):    {post: {serve: (*api).rpcLinks, access: trust.Read}},
	rpc.Prefix + string(rpc.Link):     {post: {serve: (*api).rpcLink, access: trust.Admin}},
}

// findRoute also fills in the request's tree and key, or its file.
func findRoute(w http.ResponseWriter, r *request) (route, error) {
	pattern := r.URL.EscapedPath()
	if !strings.HasPrefix(pattern, "/") {
		// http.StripPrefix took the slash too.
		pattern = "/" + pattern
	}
	if rest, ok := strings.CutPrefix(pattern, treesPrefix); ok {
		tree, rest, hasCollection := strings.Cut(rest, "/")
		collection, key, hasKey := strings.Cut(rest, "/")
		pattern = treesPrefix + "{tree}"
		if hasCollection {
			pattern += "/" + collection
		}
		if hasKey {
			pattern += "/{key}"
		}
		// EscapedPath's result always unescapes.
		r.tree, _ = url.PathUnescape(tree)
		r.key, _ = url.PathUnescape(key)
	}
	if name, ok := strings.CutPrefix(pattern, dashboardPrefix); ok && dashboard.Has(name) {
		pattern, r.file = dashboardPrefix+"{file}", name
	}
	methods, ok := routes[pattern]
	if !ok {
		return route{}, &problem{Status: http.StatusNotFound, Code: "no_such_route", Detail: "there is no such route; try /v1/status, or /v1/trees/{tree}/keys/{key}"}
	}
	method := r.Method
	if method == http.MethodHead {
		method = get
	}
	found, ok := methods[method]
	if !ok {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		w.Header().Set("Allow", allowed)
		return route{}, &problem{Status: http.StatusMethodNotAllowed, Code: "method_not_allowed", Detail: "this route takes " + allowed}
	}
	return found, nil
}

package rest

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/dashboard"
	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

const (
	treesPrefix     = "/v1/trees/"
	leasesPrefix    = "/v1/leases/"
	dashboardPrefix = "/dashboard/"
	profilesPrefix  = "/debug/pprof/"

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

// routes is by the pattern of the path.
var routes = map[string]front.Methods{
	"/v1/trees/{tree}/keys/{key}": {
		get: {Serve: getKey, Operation: service.Read, Parameters: ofReads},
		put: {Serve: putKey, Operation: service.Write, Parameters: []string{"min_copies", "ttl", "lease"}},
		del: {Serve: deleteKey, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/trees/{tree}/keys": {
		get: {Serve: listKeys, Operation: service.Read, Parameters: ofListings},
		del: {Serve: deleteKeys, Operation: service.Write, Parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/counters/{key}": {
		get:  {Serve: getCounter, Operation: service.Read, Parameters: ofReads},
		post: {Serve: addToCounter, Operation: service.Write, Parameters: ofWrites},
		del:  {Serve: deleteCounter, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/trees/{tree}/counters": {
		get: {Serve: listCounters, Operation: service.Read, Parameters: ofListings},
		del: {Serve: deleteCounters, Operation: service.Write, Parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/sets/{key}": {
		get:  {Serve: getSet, Operation: service.Read, Parameters: []string{"stale", "member"}},
		post: {Serve: changeSet, Operation: service.Write, Parameters: ofWrites},
		del:  {Serve: deleteSet, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/trees/{tree}/sets": {
		get: {Serve: listSets, Operation: service.Read, Parameters: ofListings},
		del: {Serve: deleteSets, Operation: service.Write, Parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/registers/{key}": {
		get: {Serve: getRegister, Operation: service.Read, Parameters: ofReads},
		put: {Serve: putRegister, Operation: service.Write, Parameters: ofWrites},
		del: {Serve: deleteRegister, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/trees/{tree}/registers": {
		get: {Serve: listRegisters, Operation: service.Read, Parameters: ofListings},
		del: {Serve: deleteRegisters, Operation: service.Write, Parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/history/{key}": {
		get: {Serve: getHistoryKey, Operation: service.Read, Parameters: []string{"stale", "revision"}},
		put: {Serve: putHistoryKey, Operation: service.Write, Parameters: []string{"min_copies", "lease"}},
		del: {Serve: deleteHistoryKey, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/trees/{tree}/history": {
		get: {Serve: listHistory, Operation: service.Read, Parameters: append([]string{"revision"}, ofListings...)},
		del: {Serve: deleteHistoryKeys, Operation: service.Write, Parameters: ofRangeDeletes},
	},
	"/v1/trees/{tree}/revisions": {
		get: {Serve: getRevisions, Operation: service.Read, Parameters: ofReads},
		del: {Serve: compact, Operation: service.Write, Parameters: []string{"before", "min_copies"}},
	},
	"/v1/trees/{tree}/locks/{key}": {
		get:  {Serve: getLock, Operation: service.Read},
		post: {Serve: acquireLock, Operation: service.Write},
		del:  {Serve: releaseLock, Operation: service.Write, Parameters: []string{"fence", "min_copies"}},
	},
	"/v1/trees/{tree}/batch": {post: {Serve: applyBatch, Operation: service.Write, Parameters: ofWrites}},
	"/v1/trees/{tree}/watch": {get: {Serve: watch, Operation: service.Read, Parameters: []string{"prefix", "initial", "revision"}}},
	"/v1/trees/{tree}":       {del: {Serve: dropTree, Operation: service.Write}},
	"/v1/trees":              {get: {Serve: listTrees, Operation: service.Read, Parameters: ofReads}},

	"/v1/txn":  {post: {Serve: commitTxn, Operation: service.Write, Parameters: ofWrites}},
	"/v1/read": {post: {Serve: readKeys, Operation: service.Read, Parameters: ofReads}},
	"/v1/leases": {
		get:  {Serve: listLeases, Operation: service.Read, Parameters: []string{"start_after", "limit", "stale"}},
		post: {Serve: grantLease, Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/leases/{id}": {
		get: {Serve: onLease(getLease), Operation: service.Read},
		del: {Serve: onLease(revokeLease), Operation: service.Write, Parameters: ofWrites},
	},
	"/v1/leases/{id}/renew": {post: {Serve: onLease(renewLease), Operation: service.Write}},

	"/healthz":   {get: {Serve: alive, Operation: service.Probe}},
	"/readyz":    {get: {Serve: ready, Operation: service.Probe, Parameters: []string{"role"}}},
	"/metrics":   {get: {Serve: sendMetrics, Operation: service.Observe}},
	"/v1/status": {get: {Serve: sendStatus, Operation: service.Observe, Parameters: []string{"brief"}}},

	"/debug/pprof/{profile}": {get: {Serve: sendProfile, Operation: service.Profile, Parameters: []string{"seconds", "debug"}}},

	"/":                 {get: {Serve: dashboardPage, Operation: service.Probe}},
	"/dashboard/{file}": {get: {Serve: dashboardFile, Operation: service.Probe}},
	"/v1/openapi.yaml":  {get: {Serve: sendOpenAPI, Operation: service.Probe}},

	"/v1/failover": {post: {Serve: failover, Operation: service.Administer}},
	"/v1/verify":   {post: {Serve: verify, Operation: service.Administer, Parameters: []string{"timeout"}}},
	"/v1/backup":   {post: {Serve: backup, Operation: service.Backup}},
	"/v1/members": {
		get:  {Serve: listMembers, Operation: service.Read},
		post: {Serve: changeMember, Operation: service.Administer},
	},
	"/v1/links": {
		get:  {Serve: listLinks, Operation: service.Read},
		post: {Serve: changeLink, Operation: service.Administer, Parameters: []string{"timeout"}},
	},
	"/v1/conflicts": {get: {Serve: listConflicts, Operation: service.Read, Parameters: []string{"trees", "before", "limit"}}},
	"/v1/drain": {
		post: {Serve: drain, Operation: service.Administer, Parameters: []string{"timeout"}},
		del:  {Serve: undrain, Operation: service.Administer},
	},
}

// Router is a [front.Router] for the API's routes.
func Router(path string, r *front.Request) front.Methods {
	pattern := path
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
		r.Tree, _ = url.PathUnescape(tree)
		r.Key, _ = url.PathUnescape(key)
	}
	if rest, ok := strings.CutPrefix(pattern, leasesPrefix); ok {
		r.Key, _, _ = strings.Cut(rest, "/")
		pattern = leasesPrefix + "{id}" + rest[len(r.Key):]
	}
	if name, ok := strings.CutPrefix(pattern, dashboardPrefix); ok && dashboard.Has(name) {
		pattern, r.File = dashboardPrefix+"{file}", name
	}
	if name, ok := strings.CutPrefix(pattern, profilesPrefix); ok {
		pattern, r.File = profilesPrefix+"{profile}", name
	}
	return routes[pattern]
}

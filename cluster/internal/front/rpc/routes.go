package rpc

import (
	"net/http"
	"strings"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/rpcwire"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

var routes = map[rpcwire.Method]front.Methods{
	rpcwire.Identify: post(identify, service.Probe),
	rpcwire.Hello:    post(hello, service.Greet),
	rpcwire.Status:   post(status, service.Observe),
	rpcwire.Read:     post(read, service.Read),
	rpcwire.Lookup:   post(lookUp, service.Read),
	rpcwire.Scan:     post(scan, service.Read),
	rpcwire.Trees:    post(trees, service.Read),
	rpcwire.Watch:    post(watch, service.Read),
	rpcwire.Links:    post(links, service.Read),
	rpcwire.Write:    post(write, service.Write),
	rpcwire.Backup:   post(backup, service.Backup),
	rpcwire.Failover: post(failover, service.Administer),
	rpcwire.Member:   post(changeMember, service.Administer),
	rpcwire.Verify:   post(verify, service.Administer),
	rpcwire.Link:     post(changeLinks, service.Administer),
}

// Router is a [front.Router] for the Go client's routes.
func Router(path string, _ *front.Request) front.Methods {
	method, ok := strings.CutPrefix(path, rpcwire.Prefix)
	if !ok {
		return nil
	}
	return routes[rpcwire.Method(method)]
}

// post returns the one route of a method.
func post(serve func(http.ResponseWriter, *front.Request) error, operation service.Operation) front.Methods {
	return front.Methods{http.MethodPost: {Operation: operation, Serve: func(w http.ResponseWriter, r *front.Request) error {
		err := serve(w, r)
		if reply := replyOf(err); reply != nil {
			return answer(w, r, &messages.ClientAnswer{Reply: reply})
		}
		return err
	}}}
}

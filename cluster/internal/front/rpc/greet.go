package rpc

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// identify lets a client check an address before it sends its token there. Anyone may
// ask, so it tells less than other answers' routes do.
func identify(w http.ResponseWriter, r *front.Request) error {
	route := r.Caller.Route()
	return sendFrame(w, r, &messages.ClientAnswer{Route: &messages.NodeRoute{SiteId: route.SiteID, NodeId: route.NodeID, Witness: route.Witness}})
}

func hello(w http.ResponseWriter, r *front.Request) error {
	body, err := front.ReadBody(w, r, "the request", service.SmallMessageBytes)
	if err != nil {
		return err
	}
	// Unknown fields are ignored here alone, so that a newer client can always connect.
	var request messages.HelloRequest
	if request.UnmarshalVT(body) != nil {
		return errMalformed
	}
	greeting := new(messages.ClientAnswer)
	if request.Discover {
		if greeting.Endpoints, err = r.Caller.Endpoints(); err != nil {
			return err
		}
	}
	return answer(w, r, greeting)
}

package rest

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const maxAdminBodyBytes = service.SmallMessageBytes

func failover(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		To string `json:"to"`
	}
	if err := readJSON(w, r, maxAdminBodyBytes, &body); err != nil {
		return err
	}
	primary, err := r.Caller.Client().Failover(r.Context(), body.To)
	if err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Primary string `json:"primary"`
	}{primary})
}

func listMembers(w http.ResponseWriter, r *front.Request) error {
	status, err := r.Caller.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	return sendJSON(w, r, struct {
		Members []kv.Member `json:"members"`
	}{append([]kv.Member{}, status.Members...)})
}

func changeMember(w http.ResponseWriter, r *front.Request) error {
	var body struct {
		Action string `json:"action"`
		Name   string `json:"name"`
	}
	err := readJSON(w, r, maxAdminBodyBytes, &body)
	if err != nil {
		return err
	}
	switch body.Action {
	case "remove":
		err = r.Caller.Client().RemoveMember(r.Context(), body.Name)
	case "promote":
		err = r.Caller.Client().PromoteMember(r.Context(), body.Name)
	case "demote":
		err = r.Caller.Client().DemoteMember(r.Context(), body.Name)
	default:
		err = front.Invalid(`"action" is remove, promote or demote, not %.40q`, body.Action)
	}
	if err != nil {
		return err
	}
	return sendJSON(w, r, body)
}

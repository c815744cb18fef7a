package httpapi

import (
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const maxAdminBodyBytes = smallBodyBytes

func (a *api) failover(w http.ResponseWriter, r *request) error {
	var body struct {
		To string `json:"to"`
	}
	if err := a.readJSON(w, r, maxAdminBodyBytes, &body); err != nil {
		return err
	}
	primary, err := a.Client.Failover(r.Context(), body.To)
	if err != nil {
		return err
	}
	return a.sendJSON(w, struct {
		Primary string `json:"primary"`
	}{primary})
}

func (a *api) listMembers(w http.ResponseWriter, r *request) error {
	status, err := a.Status(r.Context())
	if err != nil {
		return unavailable(err)
	}
	return a.sendJSON(w, struct {
		Members []kv.Member `json:"members"`
	}{append([]kv.Member{}, status.Members...)})
}

func (a *api) changeMember(w http.ResponseWriter, r *request) error {
	var body struct {
		Action string `json:"action"`
		Name   string `json:"name"`
	}
	err := a.readJSON(w, r, maxAdminBodyBytes, &body)
	if err != nil {
		return err
	}
	switch body.Action {
	case "remove":
		err = a.Client.RemoveMember(r.Context(), body.Name)
	case "promote":
		err = a.Client.PromoteMember(r.Context(), body.Name)
	case "demote":
		err = a.Client.DemoteMember(r.Context(), body.Name)
	default:
		err = invalid(`"action" is remove, promote or demote, not %.40q`, body.Action)
	}
	if err != nil {
		return err
	}
	return a.sendJSON(w, body)
}

func (a *api) backup(w http.ResponseWriter, r *request) error {
	if err := a.readJSON(w, r, maxAdminBodyBytes, &struct{}{}); err != nil {
		return err
	}
	if err := a.beginStream(r); err != nil {
		return err
	}
	defer a.endStream()
	w.Header().Set("Content-Type", "application/octet-stream")
	out, begun := paced(w), false
	err := a.Client.Backup(r.Context(), session.WriterFunc(func(data []byte) (int, error) {
		begun = true
		return out.Write(data)
	}))
	if err == nil || !begun {
		return err
	}
	a.Logger.Warn("a backup was cut short", "client", r.RemoteAddr, "error", err)
	breakOff(w) // Failing that, the backup lacks its checksum.
	return nil
}

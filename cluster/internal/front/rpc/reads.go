package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
	"github.com/heliograph-kv/heliograph/messages"
)

// mergedReplyBytes of values end the answer to a merged read.
const mergedReplyBytes = 2 << 20

func status(w http.ResponseWriter, r *front.Request) error {
	current, err := r.Caller.Status(r.Context())
	if err != nil {
		return service.NotServing(err)
	}
	encoded, err := json.Marshal(current)
	if err != nil {
		return err
	}
	return answer(w, r, &messages.ClientAnswer{StatusJson: encoded})
}

func links(w http.ResponseWriter, r *front.Request) error {
	reply, err := r.Caller.Once().Call(r.Context(), messages.LinkQueryCall())
	if err != nil {
		return err
	}
	return answer(w, r, &messages.ClientAnswer{Reply: forClient(reply)})
}

func read(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.ReadRequest)
	if err := readKeys(w, r, request); err != nil {
		return err
	}
	found, size := &messages.ClientAnswer{Entries: make([]*messages.KeyValue, 0, len(request.Keys))}, 0
	absent := new(messages.KeyValue)
	err := r.Caller.Once().Read(r.Context(), request, func(entry *messages.KeyValue, err error) bool {
		// One caller's mistake must not fail the reads that were merged with it.
		if mode, wrong := errors.AsType[model.WrongMode](err); wrong {
			if found.WrongModes == nil {
				found.WrongModes = make(map[uint32]messages.Mode)
			}
			found.WrongModes[uint32(len(found.Entries))] = messages.Mode(mode)
		}
		if errors.Is(err, model.ErrForbidden) {
			found.Forbidden = append(found.Forbidden, uint32(len(found.Entries)))
		}
		entry = cmp.Or(entry, absent)
		entry.Key = nil
		found.Entries = append(found.Entries, entry)
		size += entry.SizeVT()
		return size < mergedReplyBytes
	})
	if err != nil {
		return err
	}
	return answer(w, r, found)
}

func lookUp(w http.ResponseWriter, r *front.Request) error {
	request := new(messages.LookupRequest)
	if err := readKeys(w, r, request); err != nil {
		return err
	}
	if hasUnknownFields(request.Conflicts) || hasUnknownFields(request.History) || hasUnknownFields(request.Leases) {
		return errUnknownFields
	}
	found, err := r.Caller.Once().Lookup(r.Context(), request)
	if err != nil {
		return err
	}
	return answer(w, r, &messages.ClientAnswer{Lookup: found})
}

func trees(w http.ResponseWriter, r *front.Request) error {
	found, err := r.Caller.Once().Trees(r.Context())
	if err != nil {
		return err
	}
	return answer(w, r, &messages.ClientAnswer{Trees: found})
}

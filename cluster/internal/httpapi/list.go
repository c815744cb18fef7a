package httpapi

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

const (
	defaultPageEntries, maxPageEntries = 1000, 10_000
	// pageBytes of keys and values end a page early.
	pageBytes = 4 << 20
)

type jsonEntry struct {
	jsonKey
	jsonValue
	Version kv.Version `json:"version"`
}

type jsonPage struct {
	Entries []jsonEntry `json:"entries"`
	// Both are nil on the last page.
	Next       *string `json:"next"`
	NextBase64 []byte  `json:"next_base64,omitzero"`
}

func (a *api) listKeys(w http.ResponseWriter, r *request) error {
	limit, limitErr := r.query.count("limit", maxPageEntries)
	reverse, reverseErr := r.query.flag("reverse")
	stale, staleErr := r.query.flag("stale")
	if err := errors.Join(limitErr, reverseErr, staleErr); err != nil {
		return err
	}
	limit = cmp.Or(limit, defaultPageEntries)
	// One entry more than the page shows whether there is a next.
	options := []kv.ScanOption{kv.Prefix(r.query.Get("prefix")), kv.Range(r.query.Get("start"), r.query.Get("end")), kv.Limit(limit + 1)}
	switch after := r.query.Get("start_after"); {
	case reverse:
		options = append(options, kv.Reverse(), kv.Range("", after))
	case after != "":
		options = append(options, kv.Range(after+"\x00", ""))
	}
	if stale {
		options = append(options, kv.Stale())
	}

	if err := a.beginStream(r); err != nil {
		return err
	}
	defer a.endStream()
	page, size := jsonPage{Entries: []jsonEntry{}}, 0
	for entry, err := range a.Client.Tree(r.tree).Scan(r.Context(), options...) {
		if err != nil {
			return err
		}
		if len(page.Entries) == limit || size >= pageBytes {
			last := page.Entries[len(page.Entries)-1]
			page.Next, page.NextBase64 = last.Key, last.KeyBase64
			break
		}
		page.Entries = append(page.Entries, jsonEntry{keyJSON(entry.Key), valueJSON(entry.Value), entry.Version})
		size += len(entry.Key) + len(entry.Value)
	}
	return a.sendJSON(w, page)
}

func (a *api) listTrees(w http.ResponseWriter, r *request) error {
	trees, err := a.Client.Trees(r.Context())
	if err != nil {
		return err
	}
	return a.sendJSON(w, struct {
		Trees []kv.TreeInfo `json:"trees"`
	}{trees})
}

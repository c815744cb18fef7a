package rest

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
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
	Expires time.Time  `json:"expires,omitzero"`
}

// jsonNext is the key to go on after. Both are nil on the last page.
type jsonNext struct {
	Next       *string `json:"next"`
	NextBase64 []byte  `json:"next_base64,omitzero"`
}

func nextJSON(key string) jsonNext {
	encoded := front.KeyJSON(key)
	return jsonNext{encoded.Key, encoded.KeyBase64}
}

// listOptions returns what a listing's query selects, and its page's length.
func listOptions(r *front.Request) (options []kv.ScanOption, limit int, err error) {
	limit, limitErr := r.Query.Count("limit", maxPageEntries)
	reverse, reverseErr := r.Query.Flag("reverse")
	stale, staleErr := r.Query.Flag("stale")
	options = []kv.ScanOption{kv.Prefix(r.Query.Get("prefix")), kv.Range(r.Query.Get("start"), r.Query.Get("end"))}
	switch after := r.Query.Get("start_after"); {
	case reverse:
		options = append(options, kv.Reverse(), kv.Range("", after))
	case after != "":
		options = append(options, kv.Range(after+"\x00", ""))
	}
	if stale {
		options = append(options, kv.Stale())
	}
	return options, cmp.Or(limit, defaultPageEntries), errors.Join(limitErr, reverseErr, staleErr)
}

// sendPage answers a listing. describe gives a row's key, its size and its JSON form.
func sendPage[Row, Encoded any](w http.ResponseWriter, r *front.Request,
	scan func(context.Context, ...kv.ScanOption) iter.Seq2[Row, error], describe func(Row) (string, int, Encoded),
) error {
	options, limit, err := listOptions(r)
	if err != nil {
		return err
	}
	var (
		page struct {
			Entries []Encoded `json:"entries"`
			jsonNext
		}
		last string
		size int
	)
	page.Entries = []Encoded{}
	// One entry more than the page shows whether there is a next.
	for row, err := range scan(r.Context(), append(options, kv.Limit(limit+1))...) {
		if err != nil {
			return err
		}
		if len(page.Entries) == limit || size >= pageBytes {
			page.jsonNext = nextJSON(last)
			break
		}
		key, valueBytes, encoded := describe(row)
		page.Entries, last = append(page.Entries, encoded), key
		size += len(key) + valueBytes
	}
	return sendJSON(w, r, page)
}

func listKeys(w http.ResponseWriter, r *front.Request) error {
	return sendPage(w, r, r.Caller.Client().Tree(r.Tree).Scan, func(entry kv.Entry) (string, int, jsonEntry) {
		return entry.Key, len(entry.Value), jsonEntry{front.KeyJSON(entry.Key), valueJSON(entry.Value), entry.Version, entry.Expires}
	})
}

func listTrees(w http.ResponseWriter, r *front.Request) error {
	trees, err := r.Caller.Client().Trees(r.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Trees []kv.TreeInfo `json:"trees"`
	}{trees})
}

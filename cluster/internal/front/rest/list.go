package rest

import (
	"cmp"
	"context"
	"errors"
	"io"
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

// jsonStamps follow an entry's key and value.
type jsonStamps struct {
	Version  kv.Version `json:"version,omitzero"`
	Expires  time.Time  `json:"expires,omitzero"`
	Lease    kv.LeaseID `json:"lease,omitzero"`
	Revision int64      `json:"revision,omitzero"`
	Created  int64      `json:"created,omitzero"`
	Writes   int64      `json:"writes,omitzero"`
}

func stampsOf(entry kv.Entry) jsonStamps {
	return jsonStamps{entry.Version, entry.Expires, entry.Lease, entry.Revision, entry.Created, entry.Writes}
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

// listing is how far a reply to a scan has been written.
type listing struct {
	jsonWriter
	entries, sizeBytes int
	lastKey            string
	// full is set once an entry has been left for the next page.
	full bool
}

// admit counts in an entry, unless the page has ended.
func (l *listing) admit(key string, limit int) bool {
	if l.full = l.full || l.entries == limit || l.sizeBytes >= pageBytes; !l.full {
		l.entries, l.sizeBytes, l.lastKey = l.entries+1, l.sizeBytes+len(key), key
	}
	return !l.full
}

// endEntries closes the list, and says where the next page begins.
func (l *listing) endEntries() {
	var next jsonNext
	if l.full {
		next = nextJSON(l.lastKey)
	}
	l.close("]")
	l.fields(next)
	l.close("}")
}

// listingOutlet is a [service.Outlet].
type listingOutlet struct {
	io.Writer
	sent, now listing
}

func (o *listingOutlet) BeginPage() { o.now = o.sent }

func (o *listingOutlet) EndPage() bool {
	o.sent = o.now
	return !o.sent.full
}

// streamRows answers with an opening, what add makes of each row, and an end. A failure
// before the first byte is a problem; a later one breaks the connection.
func streamRows[Row any](w http.ResponseWriter, r *front.Request, opening string, rows iter.Seq2[Row, error], add func(*listing, Row), end func(*listing)) error {
	w.Header().Set("Content-Type", "application/json")
	outlet := &listingOutlet{Writer: front.Paced(w)}
	stream := r.Caller.StreamTo(outlet)
	outlet.sent.to = stream
	outlet.sent.open(opening)
	for row, err := range rows {
		switch {
		case err == nil:
			add(&outlet.now, row)
		case stream.Begun():
			front.BreakOff(w)
			return nil
		default:
			return err
		}
	}
	end(&outlet.sent)
	outlet.sent.close("\n")
	_ = stream.Flush() // It fails only if the client has gone.
	return nil
}

// sendPage answers a listing with an entry for each row. describe adds the fields that
// follow the key.
func sendPage[Row any](w http.ResponseWriter, r *front.Request,
	scan func(context.Context, ...kv.ScanOption) iter.Seq2[Row, error], keyOf func(Row) string, describe func(*listing, Row),
) error {
	options, limit, err := listOptions(r)
	if err != nil {
		return err
	}
	// One entry more than the page shows whether there is a next.
	return streamRows(w, r, `{"entries":[`, scan(r.Context(), append(options, kv.Limit(limit+1))...), func(l *listing, row Row) {
		if l.admit(keyOf(row), limit) {
			l.open("{")
			l.fields(front.KeyJSON(l.lastKey))
			describe(l, row)
			l.close("}")
		}
	}, (*listing).endEntries)
}

func listKeys(w http.ResponseWriter, r *front.Request) error {
	return sendEntries(w, r, r.Caller.Client().Tree(r.Tree).Scan)
}

func sendEntries(w http.ResponseWriter, r *front.Request, scan func(context.Context, ...kv.ScanOption) iter.Seq2[kv.Entry, error]) error {
	return sendPage(w, r, scan, func(entry kv.Entry) string { return entry.Key }, func(l *listing, entry kv.Entry) {
		l.sizeBytes += len(entry.Value)
		l.valueField(entry.Value)
		l.fields(stampsOf(entry))
	})
}

func listTrees(w http.ResponseWriter, r *front.Request) error {
	stale, err := r.Query.Flag("stale")
	if err != nil {
		return err
	}
	list := r.Caller.Client().Trees
	if stale {
		list = r.Caller.StaleTrees
	}
	trees, err := list(r.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		Trees []kv.TreeInfo `json:"trees"`
	}{trees})
}

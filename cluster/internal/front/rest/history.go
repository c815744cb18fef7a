package rest

import (
	"context"
	"iter"
	"math"
	"net/http"
	"strconv"

	"github.com/heliograph-kv/heliograph/cluster/internal/front"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// withRevision adds the option that a request's ?revision= stands for, if it has one.
func withRevision[Option any](r *front.Request, options []Option) ([]Option, error) {
	if !r.Query.Has("revision") {
		return options, nil
	}
	revision, err := revisionIn(r, "revision")
	return append(options, any(kv.AtRevision(revision)).(Option)), err
}

func revisionIn(r *front.Request, parameter string) (int64, error) {
	revision, err := strconv.ParseInt(r.Query.Get(parameter), 10, 64)
	if err != nil || revision < 1 {
		return 0, front.Invalid("%s is a number from 1 to %d, not %.40q", parameter, int64(math.MaxInt64), r.Query.Get(parameter))
	}
	return revision, nil
}

func getHistoryKey(w http.ResponseWriter, r *front.Request) error {
	return getValue(w, r, r.Caller.Client().History(r.Tree))
}

func putHistoryKey(w http.ResponseWriter, r *front.Request) error {
	return putValue(w, r, r.Caller.Client().History(r.Tree), kv.MaxHistoryValueBytes)
}

func deleteHistoryKey(w http.ResponseWriter, r *front.Request) error {
	return deleteValue(w, r, r.Caller.Client().History(r.Tree))
}

func deleteHistoryKeys(w http.ResponseWriter, r *front.Request) error {
	return deleteRange(w, r, r.Caller.Client().History(r.Tree).DeleteRange)
}

// listHistory says which revision it lists, so that the next page and a watch can go on from that.
func listHistory(w http.ResponseWriter, r *front.Request) error {
	history := r.Caller.Client().History(r.Tree)
	revision, err := revisionToList(r, history)
	if err != nil {
		return err
	}
	w.Header().Set("Heliograph-Revision", strconv.FormatInt(revision, 10))
	return sendEntries(w, r, func(ctx context.Context, options ...kv.ScanOption) iter.Seq2[kv.Entry, error] {
		return history.Scan(ctx, append(options, kv.AtRevision(revision))...)
	})
}

func revisionToList(r *front.Request, history *kv.History) (int64, error) {
	if r.Query.Has("revision") {
		return revisionIn(r, "revision")
	}
	options, err := readOptions(r)
	if err != nil {
		return 0, err
	}
	revisions, err := history.Revisions(r.Context(), options...)
	return revisions.Latest, err
}

func getRevisions(w http.ResponseWriter, r *front.Request) error {
	options, err := readOptions(r)
	if err != nil {
		return err
	}
	revisions, err := r.Caller.Client().History(r.Tree).Revisions(r.Context(), options...)
	if err != nil {
		return err
	}
	return sendJSON(w, r, revisions)
}

func compact(w http.ResponseWriter, r *front.Request) error {
	options, err := unconditionalOptions(r)
	if err != nil {
		return err
	}
	before, err := revisionIn(r, "before")
	if err == nil {
		err = r.Caller.Client().History(r.Tree).Compact(r.Context(), before, options...)
	}
	if err != nil {
		return err
	}
	return sendJSON(w, r, struct {
		First int64 `json:"first"`
	}{before})
}

package engine

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/heliograph-kv/heliograph/cluster/internal/state"
	"github.com/heliograph-kv/heliograph/codec"
)

// Dictionaries is the host's dictionaries and the site's trained ones, as one
// codec.DictionaryProvider.
type Dictionaries struct {
	host    codec.DictionaryProvider
	trained atomic.Pointer[trained]
}

type trained struct {
	all codec.Dictionaries
	// byTree has those that were trained at this site.
	byTree map[string]*codec.Dictionary
}

// NewDictionaries starts with the host's alone, which may be nil.
func NewDictionaries(host codec.DictionaryProvider) *Dictionaries {
	if host == nil {
		host = codec.Dictionaries(nil)
	}
	d := &Dictionaries{host: host}
	d.trained.Store(new(trained))
	return d
}

// Lookup implements codec.DictionaryProvider.
func (d *Dictionaries) Lookup(id uint32) *codec.Dictionary {
	if found := d.host.Lookup(id); found != nil {
		return found
	}
	return d.trained.Load().all.Lookup(id)
}

// All implements codec.DictionaryProvider.
func (d *Dictionaries) All() []*codec.Dictionary {
	return slices.Concat(d.host.All(), d.trained.Load().all)
}

// DictionaryFor returns the one that was trained for a tree, or else the host's
// with the highest id, or nil.
func (d *Dictionaries) DictionaryFor(tree string) (best *codec.Dictionary, isTrained bool) {
	if best = d.trained.Load().byTree[tree]; best != nil {
		return best, true
	}
	for _, candidate := range d.host.All() {
		if best == nil || candidate.ID() > best.ID() {
			best = candidate
		}
	}
	return best, false
}

// load replaces the trained dictionaries with a state's.
func (d *Dictionaries) load(state *state.State) error {
	rows, err := state.Dictionaries()
	if err != nil {
		return err
	}
	before, now := d.trained.Load(), &trained{byTree: map[string]*codec.Dictionary{}}
	for _, row := range rows {
		dictionary := before.all.Lookup(row.Id)
		if dictionary == nil {
			if dictionary, err = codec.NewDictionary(row.Id, row.Data); err != nil {
				return fmt.Errorf("load a trained dictionary: %w", err)
			}
		}
		now.all, now.byTree[row.Tree] = append(now.all, dictionary), dictionary
	}
	d.trained.Store(now)
	return nil
}

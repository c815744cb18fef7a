package jsonapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// MaxBodyBytes has room for the largest batch with every byte escaped.
const MaxBodyBytes = 7 * kv.MaxBatchBytes

// operation is one of those of a batch or a transaction.
type operation struct {
	Tree *string `json:"tree"`
	Mode kv.Mode `json:"mode"`
	Op   string  `json:"op"`
	key
	value
	Member    *Bytes  `json:"member"`
	Amount    *int64  `json:"amount"`
	AtLeast   *int64  `json:"at_least"`
	AtMost    *int64  `json:"at_most"`
	TTL       *string `json:"ttl"`
	Lease     *string `json:"lease"`
	IfVersion *string `json:"if_version"`
	IfAbsent  bool    `json:"if_absent"`
	IfPresent bool    `json:"if_present"`
	IfLock    *string `json:"if_lock"`
}

// shape is the fields that an operation must have, and may have, beside its key and if_lock.
type shape struct{ needs, takes []string }

var conditionFields = []string{"if_version", "if_absent", "if_present"}

var shapes = map[kv.Mode]map[string]shape{
	kv.ModeLWW: {
		"put":    {[]string{"value"}, append([]string{"ttl", "lease"}, conditionFields...)},
		"delete": {nil, conditionFields},
		"check":  {nil, conditionFields},
		"touch":  {[]string{"ttl"}, conditionFields},
	},
	kv.ModeHistory: {
		"put":    {[]string{"value"}, append([]string{"lease"}, conditionFields...)},
		"delete": {nil, conditionFields},
		"check":  {nil, conditionFields},
	},
	kv.ModeCounter:  {"add": {[]string{"amount"}, []string{"at_least", "at_most", "ttl"}}, "delete": {}},
	kv.ModeSet:      {"add": {needs: []string{"member"}}, "remove": {needs: []string{"member"}}, "delete": {}},
	kv.ModeRegister: {"put": {needs: []string{"value"}}, "delete": {}},
}

// checkMode refuses an unknown mode. An empty one stands for lww.
func checkMode(mode kv.Mode) error {
	if shapes[cmp.Or(mode, kv.ModeLWW)] == nil || mode == kv.ModeHistory {
		return invalid(`"mode" is lww, counter, set or register, or for a whole batch history, not %.40q`, mode)
	}
	return nil
}

// Txn decodes the operations of a transaction, each of which names its tree.
func Txn(ops json.RawMessage) (*kv.Txn, error) {
	txn := new(kv.Txn)
	return txn, Each("ops", "operation", ops, func(op *operation) error {
		if op.Tree == nil {
			return invalid(`each operation of a transaction needs its "tree"`)
		}
		return op.addTo(txn, *op.Tree, op.Mode)
	})
}

// Batch decodes operations on one tree.
func Batch(tree string, mode kv.Mode, ops json.RawMessage) (*kv.Txn, error) {
	if err := checkMode(mode); err != nil {
		return nil, err
	}
	txn := new(kv.Txn)
	return txn, Each("ops", "operation", ops, func(op *operation) error {
		if err := op.checkInBatch(); err != nil {
			return err
		}
		return op.addTo(txn, tree, mode)
	})
}

// HistoryBatch decodes operations on a history tree, which no transaction can have.
func HistoryBatch(ops json.RawMessage) (*kv.Batch, error) {
	batch := new(kv.Batch)
	return batch, Each("ops", "operation", ops, func(op *operation) error {
		key, value, err := op.keyAndValue(kv.ModeHistory)
		if op.IfLock != nil {
			err = invalid(`a history tree takes no "if_lock"`)
		}
		if err = cmp.Or(op.checkInBatch(), err); err != nil {
			return err
		}
		return op.addValueOp(batch, key, value, nil)
	})
}

func (op *operation) checkInBatch() error {
	if op.Tree != nil || op.Mode != "" {
		return invalid(`a batch's operation has no "tree" or "mode" of its own; use /v1/txn for several trees`)
	}
	return nil
}

// keyAndValue also checks that the operation is one of a mode's.
func (op *operation) keyAndValue(mode kv.Mode) (key string, value []byte, err error) {
	keyBytes, err := eitherForm("key", op.Key, op.KeyBase64)
	if err = cmp.Or(err, op.checkShape(mode)); err == nil && op.Op == "put" {
		value, err = eitherForm("value", op.Value, op.ValueBase64)
	}
	return string(keyBytes), value, err
}

func (op *operation) checkShape(mode kv.Mode) error {
	wanted, known := shapes[mode][op.Op]
	if !known {
		return invalid(`in a tree of mode %s, "op" is one of %s, not %.40q`, mode, strings.Join(slices.Sorted(maps.Keys(shapes[mode])), ", "), op.Op)
	}
	for _, field := range [...]struct {
		name  string
		given bool
	}{
		{"value", op.Value != nil || op.ValueBase64 != nil}, {"member", op.Member != nil}, {"amount", op.Amount != nil},
		{"at_least", op.AtLeast != nil}, {"at_most", op.AtMost != nil}, {"ttl", op.TTL != nil}, {"lease", op.Lease != nil},
		{"if_version", op.IfVersion != nil}, {"if_absent", op.IfAbsent}, {"if_present", op.IfPresent},
	} {
		switch needed := slices.Contains(wanted.needs, field.name); {
		case needed && !field.given:
			return invalid("in a tree of mode %s, %s needs %q", mode, op.Op, field.name)
		case field.given && !needed && !slices.Contains(wanted.takes, field.name):
			return invalid("in a tree of mode %s, %s takes no %q", mode, op.Op, field.name)
		}
	}
	return nil
}

func (op *operation) addTo(txn *kv.Txn, tree string, mode kv.Mode) error {
	mode = cmp.Or(mode, kv.ModeLWW)
	key, value, err := op.keyAndValue(mode)
	lock, lockErr := parsed(op.IfLock, kv.ParseFence)
	if err := cmp.Or(checkMode(mode), err, lockErr); err != nil {
		return err
	}
	var conditions []kv.Condition
	if op.IfLock != nil && mode == kv.ModeLWW {
		conditions = append(conditions, lock.Condition())
	} else if op.IfLock != nil {
		txn.Require(lock.Condition())
	}
	switch {
	case mode == kv.ModeLWW:
		return op.addValueOp(txn.Tree(tree), key, value, conditions)
	case mode == kv.ModeCounter && op.Op == "add":
		options, err := AddOptions(op.AtLeast, op.AtMost, op.TTL)
		txn.Counters(tree).Add(key, *op.Amount, options...)
		return err
	case mode == kv.ModeCounter:
		txn.Counters(tree).Delete(key)
	case mode == kv.ModeSet && op.Op == "add":
		txn.Sets(tree).Add(key, string(*op.Member))
	case mode == kv.ModeSet && op.Op == "remove":
		txn.Sets(tree).Remove(key, string(*op.Member))
	case mode == kv.ModeSet:
		txn.Sets(tree).Delete(key)
	case op.Op == "put":
		txn.Registers(tree).Put(key, value)
	default:
		txn.Registers(tree).Delete(key)
	}
	return nil
}

// valueOps is a [kv.TxnTree] or a [kv.Batch].
type valueOps interface {
	Put(key string, value []byte, options ...kv.BatchPutOption)
	Delete(key string, conditions ...kv.Condition)
	Check(key string, conditions ...kv.Condition)
	Touch(key string, ttl time.Duration, conditions ...kv.Condition)
}

func (op *operation) addValueOp(tree valueOps, key string, value []byte, conditions []kv.Condition) error {
	version, versionErr := parsed(op.IfVersion, kv.ParseVersion)
	lease, leaseErr := parsed(op.Lease, kv.ParseLeaseID)
	ttl, ttlErr := parsed(op.TTL, parseTTL)
	if op.IfVersion != nil {
		conditions = append(conditions, kv.IfVersion(version))
	}
	if op.IfAbsent {
		conditions = append(conditions, kv.IfAbsent())
	}
	if op.IfPresent {
		conditions = append(conditions, kv.IfPresent())
	}
	switch op.Op {
	case "delete":
		tree.Delete(key, conditions...)
	case "check":
		tree.Check(key, conditions...)
	case "touch":
		tree.Touch(key, ttl, conditions...)
	default:
		var options []kv.BatchPutOption
		for _, condition := range conditions {
			options = append(options, condition)
		}
		if op.TTL != nil {
			options = append(options, kv.TTL(ttl))
		}
		if op.Lease != nil {
			options = append(options, kv.WithLease(lease))
		}
		tree.Put(key, value, options...)
	}
	return cmp.Or(versionErr, leaseErr, ttlErr)
}

// AddOptions returns the options of an add for those of its fields that are given.
func AddOptions(atLeast, atMost *int64, ttlText *string) (options []kv.AddOption, err error) {
	if atLeast != nil {
		options = append(options, kv.AtLeast(*atLeast))
	}
	if atMost != nil {
		options = append(options, kv.AtMost(*atMost))
	}
	ttl, err := parsed(ttlText, parseTTL)
	if ttlText != nil {
		options = append(options, kv.TTL(ttl))
	}
	return options, err
}

func parseTTL(text string) (time.Duration, error) { return ParseDuration("ttl", text) }

// parsed returns the zero value for a field that is not given.
func parsed[Value any](text *string, parse func(string) (Value, error)) (value Value, err error) {
	if text == nil {
		return value, nil
	}
	return parse(*text)
}

// Refs decodes the keys of a read.
func Refs(keys json.RawMessage) (refs []kv.Ref, err error) {
	type ref struct {
		Tree string  `json:"tree"`
		Mode kv.Mode `json:"mode"`
		key
		Member Bytes `json:"member"`
	}
	err = Each("keys", "key", keys, func(r *ref) error {
		key, err := eitherForm("key", r.Key, r.KeyBase64)
		refs = append(refs, kv.Ref{Tree: r.Tree, Key: string(key), Mode: r.Mode, Member: string(r.Member)})
		return err
	})
	return refs, err
}

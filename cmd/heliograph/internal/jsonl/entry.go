package jsonl

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Entry is a key of a tree of any mode, with what it holds.
type Entry struct {
	Mode kv.Mode
	Key  string

	// Value, Version and Expires are those of a plain key. Version is never read back.
	Value   []byte
	Version kv.Version
	Expires time.Time
	// Revisions are those of a history tree's key. They are read back only as the sign of that mode.
	Revisions
	// Count is a counter's value.
	Count int64
	// Items are members of a set, or a register's values.
	Items [][]byte
}

// Revisions are as in a [kv.Entry].
type Revisions struct {
	Revision int64 `json:"revision,omitzero"`
	Created  int64 `json:"created,omitzero"`
	Writes   int64 `json:"writes,omitzero"`
}

func revisionsOf(e kv.Entry) Revisions { return Revisions{e.Revision, e.Created, e.Writes} }

// Plain returns the Entry for a key of a [kv.Tree] or a [kv.History].
func Plain(e kv.Entry) Entry {
	if e.Revision != 0 {
		return Entry{Mode: kv.ModeHistory, Key: e.Key, Value: e.Value, Revisions: revisionsOf(e)}
	}
	return Entry{Mode: kv.ModeLWW, Key: e.Key, Value: e.Value, Version: e.Version, Expires: e.Expires}
}

// Cost returns the most that storing the entry adds to a batch's Len and Size.
func (e Entry) Cost() (ops, bytes int) {
	ops = max(1, len(e.Items))
	if e.Mode == kv.ModeCounter {
		ops = 2 // A delete and an add.
	}
	bytes = ops*len(e.Key) + len(e.Value)
	for _, item := range e.Items {
		bytes += len(item)
	}
	return ops, bytes
}

func (e Entry) checkLimits() error {
	maxValueBytes := kv.MaxValueBytes
	if e.Mode == kv.ModeHistory {
		maxValueBytes = kv.MaxHistoryValueBytes
	}
	switch {
	case e.Key == "":
		return errors.New("its key is empty")
	case len(e.Key) > kv.MaxKeyBytes:
		return fmt.Errorf("its key has %d bytes; the limit is %d", len(e.Key), kv.MaxKeyBytes)
	case len(e.Value) > maxValueBytes:
		return fmt.Errorf("its value has %d bytes; the limit is %d", len(e.Value), maxValueBytes)
	case time.Until(e.Expires) > kv.MaxTTL:
		return errors.New("it expires in over 100 years, which is the limit; leave \"expires\" out to keep a key for good")
	}
	for _, item := range e.Items {
		if e.Mode == kv.ModeSet && (len(item) == 0 || len(item) > kv.MaxMemberBytes) {
			return fmt.Errorf("a member has %d bytes, and must have from 1 to %d", len(item), kv.MaxMemberBytes)
		} else if len(item) > kv.MaxValueBytes {
			return fmt.Errorf("a value has %d bytes; the limit is %d", len(item), kv.MaxValueBytes)
		}
	}
	if ops, bytes := e.Cost(); e.Mode == kv.ModeSet && (ops > kv.MaxBatchOps || bytes > kv.MaxBatchBytes) {
		return fmt.Errorf("it is over a batch's limit of %d members or %d bytes; spread the set over several lines", kv.MaxBatchOps, kv.MaxBatchBytes)
	}
	return nil
}

const keyFlagHint = "to store whole lines, name their key's field with --key"

// parseEntry refuses a field that it would have to drop: such a line is most
// likely a record whose --key was forgotten.
func parseEntry(line object) (Entry, error) {
	var contents []string
	for _, name := range line.names() {
		switch name {
		case "value", "value_base64", "members", "values":
			contents = append(contents, name)
		case "key", "key_base64", "version", "expires", "revision", "created", "writes":
		default:
			return Entry{}, fmt.Errorf("the field %.60q is not one that export writes; %s", name, keyFlagHint)
		}
	}
	if len(contents) > 1 {
		return Entry{}, fmt.Errorf("it has both %q and %q", contents[0], contents[1])
	}
	key, err := line.bytes("key")
	if err != nil {
		return Entry{}, err
	}

	e := Entry{Mode: kv.ModeLWW, Key: string(key)}
	switch {
	case line["members"] != nil:
		e.Mode = kv.ModeSet
		e.Items, err = line.list("members")
	case line["values"] != nil:
		e.Mode = kv.ModeRegister
		e.Items, err = line.list("values")
	case line["value"] != nil && kindOf(line["value"]) == kindNumber:
		e.Mode = kv.ModeCounter
		if e.Count, err = strconv.ParseInt(string(line["value"]), 10, 64); err != nil {
			err = fmt.Errorf(`"value" is %.40s, neither a string nor a counter's 64-bit integer; %s`, line["value"], keyFlagHint)
		}
	default:
		e.Value, err = line.bytes("value")
	}
	if err == nil && (line["revision"] != nil || line["created"] != nil || line["writes"] != nil) {
		err = e.parseRevisions(line)
	}
	if err == nil && line["expires"] != nil {
		err = e.parseExpiry(line["expires"])
	}
	return e, err
}

// parseRevisions wants all three, since a record of the user's own may well have a field such as "created".
func (e *Entry) parseRevisions(line object) error {
	for _, name := range []string{"revision", "created", "writes"} {
		if number, err := strconv.ParseInt(string(line[name]), 10, 64); err != nil || number < 1 || e.Mode != kv.ModeLWW {
			return fmt.Errorf(`only a history tree's key has "revision", "created" and "writes", all of them numbers from 1; %s`, keyFlagHint)
		}
	}
	e.Mode = kv.ModeHistory
	return nil
}

// timeLayouts are RFC 3339, and the ways that databases and strftime bend it. A time
// with no zone is refused, since it could be hours off.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

func (e *Entry) parseExpiry(raw json.RawMessage) (err error) {
	if string(raw) == "null" {
		return nil
	} else if e.Mode != kv.ModeLWW {
		return fmt.Errorf(`it has "expires", but a %s cannot expire`, strings.Replace(string(e.Mode), "history", "history tree's key", 1))
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		for _, layout := range timeLayouts {
			if e.Expires, err = time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
				return nil
			}
		}
	}
	return fmt.Errorf(`"expires" is %.60s, not a time with a zone such as "2030-01-31T12:00:00Z"`, raw)
}

// bytes reads the field called name, or its twin in base64.
func (o object) bytes(name string) ([]byte, error) {
	plain, encoded := o[name], o[name+"_base64"]
	switch {
	case plain != nil && encoded != nil:
		return nil, fmt.Errorf("it has both %q and %q", name, name+"_base64")
	case encoded != nil:
		var decoded []byte
		if encoded[0] != '"' || json.Unmarshal(encoded, &decoded) != nil {
			return nil, fmt.Errorf("%q is not a string in base64", name+"_base64")
		}
		return decoded, nil
	case plain == nil:
		return nil, fmt.Errorf("it has no %q; %s", name, keyFlagHint)
	case plain[0] != '"':
		return nil, fmt.Errorf("%q is %s, not a string; %s", name, kindOf(plain), keyFlagHint)
	}
	text, err := unquote(name, plain)
	return []byte(text), err
}

// list reads an array in which each item is a string or {"value_base64":…}.
func (o object) list(name string) ([][]byte, error) {
	var items []json.RawMessage
	if json.Unmarshal(o[name], &items) != nil || len(items) == 0 {
		return nil, fmt.Errorf("%q is not an array with at least one item; %s", name, keyFlagHint)
	}
	list := make([][]byte, len(items))
	for i, item := range items {
		var wrapped object
		var err error
		switch {
		case item[0] == '"':
			list[i], err = object{name: item}.bytes(name)
		case json.Unmarshal(item, &wrapped) == nil && len(wrapped) == 1 && wrapped["value_base64"] != nil:
			list[i], err = wrapped.bytes("value")
		default:
			err = fmt.Errorf(`item %d of %q is %s, not a string or {"value_base64":…}`, i+1, name, kindOf(item))
		}
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

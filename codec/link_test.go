package codec_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heliograph-kv/heliograph/codec"
	"github.com/heliograph-kv/heliograph/messages"
)

func speaks(version uint32) *messages.Ack { return &messages.Ack{WireVersion: &version} }

func TestNegotiateVersion(t *testing.T) {
	type (
		policy   = codec.VersionPolicy
		decision = codec.VersionDecision
	)
	const none, zstd = codec.CompressionNone, codec.CompressionZstd
	for name, row := range map[string]struct {
		policy      policy
		ack         *messages.Ack
		mode        messages.Mode
		compression codec.Compression
		want        decision
	}{
		"up to date":         {policy{}, speaks(5), set, zstd, decision{Version: 5, Compression: zstd}},
		"newer peer":         {policy{}, speaks(9), set, zstd, decision{Version: 5, Compression: zstd}},
		"no version named":   {policy{}, &messages.Ack{}, set, zstd, decision{Version: 5, Compression: zstd}},
		"no ack, a floor":    {policy{Floor: 4}, nil, lww, none, decision{Version: 4, Downgraded: true}},
		"ack beats floor":    {policy{Floor: 4}, speaks(5), lww, none, decision{Version: 5}},
		"floor below 4":      {policy{Floor: 2}, nil, lww, none, decision{Version: 2, Downgraded: true, Paused: true, Reason: "blocked_unsupported_version"}},
		"below the minimum":  {policy{Minimum: 5}, speaks(4), lww, none, decision{Version: 4, Downgraded: true, Paused: true, BelowMinimum: true}},
		"version 0":          {policy{}, speaks(0), set, none, decision{Downgraded: true, Paused: true, BelowMinimum: true}},
		"at the minimum":     {policy{Minimum: 4}, speaks(4), lww, none, decision{Version: 4, Downgraded: true}},
		"lww below 4":        {policy{}, speaks(3), lww, none, decision{Version: 3, Downgraded: true, Paused: true, Reason: "blocked_unsupported_version"}},
		"CRDT below 4":       {policy{}, speaks(1), set, none, decision{Version: 1, Downgraded: true, Paused: true, Reason: "blocked_unsupported_version"}},
		"CRDT at 4":          {policy{}, speaks(4), counter, zstd, decision{Version: 4, Compression: zstd, Downgraded: true, Paused: true, Reason: "blocked_crdt_mode"}},
		"lww at 4":           {policy{}, speaks(4), lww, none, decision{Version: 4, Downgraded: true}},
		"compressed at 4":    {policy{}, speaks(4), lww, zstd, decision{Version: 4, Downgraded: true, Reason: "compression_dropped"}},
		"the host's at 4":    {policy{}, speaks(4), lww, tagS2, decision{Version: 4, Downgraded: true, Reason: "compression_dropped"}},
		"we are held at 4":   {policy{Current: 4}, speaks(5), lww, zstd, decision{Version: 4, Reason: "compression_dropped"}},
		"turned off":         {policy{DisableNegotiation: true}, speaks(0), set, zstd, decision{Version: 5, Compression: zstd}},
		"off, and held at 4": {policy{Current: 4, DisableNegotiation: true}, nil, register, none, decision{Version: 4, Paused: true, Reason: "blocked_crdt_mode"}},
	} {
		t.Run(name, func(t *testing.T) {
			got := codec.NegotiateVersion(row.policy, row.ack, row.mode, row.compression)
			same(t, got, row.want)
			if got.Paused {
				return
			}
			c, f := fullCodec(codec.Options{Versions: row.policy}), profiles(20)
			f.Mode, f.Compression = row.mode, row.compression
			negotiated := must(c.AppendFrame(nil, with(f, func(f *codec.Frame) { f.Version, f.Compression = got.Version, got.Compression })))
			if got.Version == 5 {
				same(t, negotiated, must(c.AppendFrame(nil, f)))
			} else {
				same(t, readVersion4(t, negotiated).Records, f.Records)
			}
		})
	}
}

func TestVersionPolicyValidate(t *testing.T) {
	for _, good := range []codec.VersionPolicy{{}, {Current: 4}, {Minimum: 5}, {Floor: 1}, {Current: 4, Floor: 4, Minimum: 4}} {
		same(t, good.Validate(), nil)
	}
	refused(t, codec.VersionPolicy{Current: 6}.Validate(), codec.ErrUnsupported, "version 6")
	refused(t, codec.VersionPolicy{Current: 3}.Validate(), codec.ErrUnsupported, "version 3")
	refused(t, codec.VersionPolicy{Current: 4, Floor: 5}.Validate(), codec.ErrMalformed, "floor, wire version 5")
	refused(t, codec.VersionPolicy{Floor: 3, Minimum: 4}.Validate(), codec.ErrMalformed, "minimum, wire version 4")
}

func TestNegotiateDictionary(t *testing.T) {
	ours := rawDictionary(7)
	type pairs = []*messages.DictionaryFingerprint
	for name, row := range map[string]struct {
		ids   []uint32
		pairs pairs
		want  codec.DictionaryOutcome
	}{
		"our id and fingerprint":   {[]uint32{3, 7}, pairs{{Id: 3}, {Id: 7, Fingerprint: ours.Fingerprint()}}, "matched"},
		"our pair alone":           {nil, pairs{{Id: 7, Fingerprint: ours.Fingerprint()}}, "matched"},
		"our id and no pairs":      {[]uint32{3, 7}, nil, "matched"},
		"another fingerprint":      {[]uint32{7}, pairs{{Id: 7, Fingerprint: 1}}, "fingerprint_mismatch"},
		"other ids":                {[]uint32{3, 9}, nil, "fell_back"},
		"our bytes, another id":    {[]uint32{3}, pairs{{Id: 3, Fingerprint: ours.Fingerprint()}}, "fell_back"},
		"our id, but not its pair": {[]uint32{3, 7}, pairs{{Id: 3}}, "fell_back"},
		"nothing":                  {nil, nil, "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			got := codec.NegotiateDictionary(ours, &messages.Ack{DictionaryIds: row.ids, DictionaryFingerprints: row.pairs})
			same(t, got, row.want)
			want := codec.CompressionZstd
			if row.want == "matched" {
				want = codec.CompressionZstdDictionary
			}
			same(t, got.Compression(), want)
		})
	}
	same(t, codec.NegotiateDictionary(ours, nil), codec.DictionaryUnknown)
	same(t, codec.NegotiateDictionary(nil, &messages.Ack{DictionaryIds: []uint32{7}}), codec.DictionaryFellBack)
}

func TestAShipmentMustStartAtTheCursor(t *testing.T) {
	at := &messages.Cursor{Incarnation: 1, Position: 20, Time: 300, Origin: 4, ScanKey: []byte{}}
	from := func(change func(*messages.Cursor)) *messages.Shipment {
		before := proto.CloneOf(at)
		change(before)
		var received messages.Shipment
		same(t, received.UnmarshalVT(must((&messages.Shipment{Before: before, After: at}).MarshalVT())), nil)
		return &received
	}
	same(t, codec.CheckShipment(from(func(*messages.Cursor) {}), at), nil)
	for says, change := range map[string]func(*messages.Cursor){
		"incarnation 0000000000000002": func(c *messages.Cursor) { c.Incarnation = 2 },
		"position 19":                  func(c *messages.Cursor) { c.Position = 19 },
		"(301,":                        func(c *messages.Cursor) { c.Time = 301 },
		"0000000000000005)":            func(c *messages.Cursor) { c.Origin = 5 },
		"stamp 7":                      func(c *messages.Cursor) { c.Stamp = 7 },
		"re-seed":                      func(c *messages.Cursor) { c.ScanKey = nil },
		"how far":                      func(c *messages.Cursor) { c.ScanKey = []byte("k") },
	} {
		refused(t, codec.CheckShipment(from(change), at), codec.ErrWrongCursor, says)
	}
	same(t, codec.CheckShipment(&messages.Shipment{Before: &messages.Cursor{}, After: at}, nil), nil)
	refused(t, codec.CheckShipment(&messages.Shipment{After: at}, at), codec.ErrWrongCursor)
	refused(t, codec.CheckShipment(&messages.Shipment{Before: at}, at), codec.ErrMalformed, "after")
}

func TestAcknowledge(t *testing.T) {
	nine, three := rawDictionary(9), rawDictionary(3)
	held := codec.Dictionaries{nine, three, must(codec.NewDictionary(9, []byte("shadowed")))}
	c, at := must(codec.New(codec.Options{Dictionaries: held})), &messages.Cursor{Position: 5}
	same(t, c.Acknowledge(at, nil), &messages.Ack{
		Status: messages.Ack_ACCEPTED, Cursor: at, WireVersion: new(uint32(5)), DictionaryIds: []uint32{3, 9},
		DictionaryFingerprints: []*messages.DictionaryFingerprint{{Id: 3, Fingerprint: three.Fingerprint()}, {Id: 9, Fingerprint: nine.Fingerprint()}},
	})
	same(t, held[0].ID(), uint32(9))

	_, unknown := c.DecodeFrame(patched(goldenV5, 24, 7, 0, 0, 0, 0, 0, 0, 2), &codec.Frame{})
	for status, refusal := range map[messages.Ack_Status]error{
		messages.Ack_WRONG_CURSOR: codec.ErrWrongCursor, messages.Ack_MALFORMED: codec.ErrMalformed,
		messages.Ack_UNSUPPORTED: codec.ErrUnsupported, messages.Ack_TOO_LARGE: codec.ErrTooLarge,
		messages.Ack_UNKNOWN_DICTIONARY: unknown, messages.Ack_VALUE_CHANGED: codec.ErrValueChanged,
		messages.Ack_REFUSED: errors.New("the disk is full"),
	} {
		ack := c.Acknowledge(at, refusal)
		same(t, []any{ack.Status, ack.Reason, ack.Cursor, ack.DictionaryIds}, []any{status, refusal.Error(), at, []uint32{3, 9}})
	}
}

func lookupIn(tree map[string][]byte) codec.ValueLookup {
	return func(key []byte) ([]byte, bool, error) {
		value, found := tree[string(key)]
		return value, found, nil
	}
}

func TestElision(t *testing.T) {
	large, other := randomBytes(1, 1000), randomBytes(2, 1000)
	records := []*messages.Record{
		put("held", large), put("differs", large), put("absent", large), put("small", large[:999]),
		put("twice", other), put("twice", large), {Kind: messages.Record_DELETE, Key: []byte("gone")}, put("gone", large),
	}
	tree := map[string][]byte{"held": large, "differs": other, "small": large[:999], "twice": large, "gone": large}
	f := frameOf(records...)
	manifest := must(codec.NewManifest(f, 1000))
	var listed []string
	for _, entry := range manifest.Entries {
		listed = append(listed, string(entry.Key))
	}
	same(t, listed, []string{"held", "differs", "absent", "twice"})
	reply := must(codec.AnswerManifest(manifest, lookupIn(tree)))
	same(t, reply.Held, []uint32{0})

	elided := must(codec.Elide(f, manifest, reply))
	same(t, f, frameOf(records...))
	same(t, elided.Records[1:], f.Records[1:])
	var r messages.Record
	same(t, elided.Record(0, &r), nil)
	same(t, &r, &messages.Record{Key: []byte("held"), ValueHash: manifest.Entries[0].ValueHash, Time: records[0].Time, Origin: records[0].Origin})

	for _, since := range []map[string][]byte{{"held": other}, {}} {
		refused(t, codec.RestoreValue(&r, lookupIn(since)), codec.ErrValueChanged)
	}
	broken := errors.New("the disk is broken")
	failing := func([]byte) ([]byte, bool, error) { return nil, false, broken }
	refused(t, codec.RestoreValue(&r, failing), broken)
	_, err := codec.AnswerManifest(manifest, failing)
	refused(t, err, broken)

	for i, want := range records {
		same(t, elided.Record(i, &r), nil)
		same(t, codec.RestoreValue(&r, lookupIn(tree)), nil)
		same(t, &r, want)
	}
}

func TestWhatIsNeverElided(t *testing.T) {
	large := bytes.Repeat([]byte("v"), 100)
	for _, f := range []*codec.Frame{
		frameOf(put("k", large[:32])),
		with(frameOf(put("k", large)), func(f *codec.Frame) { f.Mode = register }),
	} {
		same(t, len(must(codec.NewManifest(f, 0)).Entries), 0)
	}
	f := frameOf(put("k", large))
	manifest := must(codec.NewManifest(f, 0))
	same(t, fmt.Sprintf("%.4x", manifest.Entries[0].ValueHash), "a71bdb64")
	_, err := codec.Elide(f, manifest, &messages.ManifestReply{Held: []uint32{1}})
	refused(t, err, codec.ErrMalformed, "entry 1")
	// A manifest that was made for another frame must not change this one's value.
	another := frameOf(put("k", large[:99]))
	same(t, must(codec.Elide(another, manifest, &messages.ManifestReply{Held: []uint32{0}})), another)
}

package datadir

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/cockroachdb/pebble/v2/vfs"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/heliograph-kv/heliograph/messages"
)

const maxIdentityBytes = 4 << 20

// identityJSON is the file's outer layer. Every later format must keep
// identity.format_version where it is, so that this release can refuse it.
type identityJSON struct {
	Identity json.RawMessage `json:"identity"`
	// Checksum is the CRC-32 of Identity without its white space.
	Checksum uint32 `json:"checksum"`
}

func newIdentity(name string, witness bool, format uint32, membership *messages.Membership) *messages.Identity {
	return &messages.Identity{
		FormatVersion: format,
		// Raft reserves 0 and the highest ids.
		Id:         1 + rand.Uint64N(math.MaxInt64),
		Name:       name,
		Witness:    witness,
		Membership: membership,
	}
}

func writeIdentity(fs vfs.FS, dir, name string, identity *messages.Identity) error {
	inner, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(identity)
	if err != nil {
		return err
	}
	checksum, err := checksumJSON(inner)
	if err != nil {
		return err
	}
	var contents bytes.Buffer
	encoder := json.NewEncoder(&contents)
	encoder.SetEscapeHTML(false) // Escaping would change the bytes under the checksum.
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(identityJSON{Identity: inner, Checksum: checksum}); err != nil {
		return err
	}
	return replaceFile(fs, dir, name, contents.Bytes())
}

func readIdentity(fs vfs.FS, dir, name string) (*messages.Identity, error) {
	contents, err := readFile(fs, fs.PathJoin(dir, name), maxIdentityBytes)
	if err != nil {
		return nil, err
	}
	damaged := fmt.Errorf("%w: %s does not match its checksum; %s", ErrCorrupt, name, startEmptyAdvice)

	var outer identityJSON
	var format struct {
		Version uint32 `json:"format_version"`
	}
	if json.Unmarshal(contents, &outer) != nil || json.Unmarshal(outer.Identity, &format) != nil {
		return nil, damaged
	}
	if format.Version > messages.MaxLevel {
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d; run a newer release",
			format.Version, messages.MaxLevel)
	}
	if checksum, err := checksumJSON(outer.Identity); err != nil || checksum != outer.Checksum {
		return nil, damaged
	}
	identity := new(messages.Identity)
	err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(outer.Identity, identity)
	if err != nil || identity.Id == 0 {
		return nil, damaged
	}
	return identity, nil
}

func checksumJSON(text []byte) (uint32, error) {
	var compact bytes.Buffer
	err := json.Compact(&compact, text)
	return crc32.ChecksumIEEE(compact.Bytes()), err
}

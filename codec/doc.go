// Package codec turns a tree's records into the bytes that one site sends
// another, and back. It does no I/O, starts no goroutine and needs no cluster.
//
// # Records
//
// A write is encoded once, by [AppendRecord]. From then on it is copied as bytes,
// until a receiver or a watcher decodes it.
//
// # Frames
//
// A [Codec] packs the encoded records of one tree into a [Frame]. All numbers are
// little-endian:
//
//	 0  "HLGF"
//	 4  wire version
//	 5  record count (3 bytes)
//	 8  FNV-1a 64 of the origin site's name
//	16  feed position
//	24  dictionary id
//	28  atomic batches (2 bytes; 3 in version 4, which has no mode)
//	30  mode
//	31  compression tag
//	32  tail: tree, origin and records, each after its 4-byte length;
//	    or inflated length, compressed length, and those bytes compressed
//	-4  CRC-32C of every byte before it, as sent
//
// These offsets, the [Compression] tags and the numbers in messages/heliograph/wire.proto
// never change. docs/wire.md has all that a reader in another language needs.
//
// # Envelopes
//
// An [Encoder] writes the same records as one self-describing message. [Protobuf]
// and [JSON] are built in, and a host may bring its own. [Codec.Append] and
// [Codec.Decode] choose between a frame and an envelope as a link does.
//
// # A link's decisions
//
// A receiver calls [CheckShipment] and [Codec.Decode], applies the records, and
// answers with [Codec.Acknowledge]. For each acknowledgement a shipper calls
// [NegotiateVersion] and [NegotiateDictionary], and fills in its next frames from
// what they return. [Codec.Train] makes a dictionary from a tree's own records.
// [NewManifest] starts the exchange that keeps a value which the receiver already
// holds off the wire.
//
// # Ownership
//
// The append functions leave the bytes already in dst alone, and return dst as it
// was on an error. A decoded record or uncompressed frame points into its input.
// A Codec, a Dictionary and the built-in encoders are safe for concurrent use.
package codec

// Package messages holds the protobuf schemas of all that crosses a wire, rests
// on disk or passes between a node's actors, and the code generated from them.
//
// The types of wire.proto are exposed by package codec, and their Go names are
// promised as its own are: [Record], [Mode], [Envelope], [Shipment], [Cursor],
// [Mark], [Ack], [DictionaryFingerprint], [DictionaryOffer], [Manifest],
// [ManifestEntry] and [ManifestReply]. The rest is not for import: only its
// encodings are stable.
//
// A field's number is never reused, and a new field must be safe to ignore, since
// nodes of different releases share a site during a rolling upgrade.
package messages

//go:generate buf generate

// Package rpcwire is what the Go client and a node's API agree on. It is not for
// import, and imports nothing of the server.
//
// A request is an HTTP POST of one protobuf message to [Prefix] and a method's
// name. A reply with status 200 is a sequence of frames, each a 4-byte big-endian
// length and a message: first a ClientAnswer, and after it, for a scan, a backup
// or a watch that was not refused, StreamParts up to a last one. Any other reply
// is an RFC 9457 problem, whose code names one of the [ProblemKinds].
package rpcwire

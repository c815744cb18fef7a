// Package transport carries messages and streams between the nodes of a site,
// and links between sites, all through one port on each.
//
// # Circuits
//
// Each address that is sent to gets two circuits, each a bounded queue with a
// one-way connection. Appends, calls and replies take the bulk circuit and all else
// the control circuit, so no amount of data delays a heartbeat. Within a circuit,
// messages arrive in order and at most once, but any may be lost: to a full
// queue, a failed dial or a broken connection. Snapshots and gossip exchanges
// get connections of their own from [Transport.Open].
//
// A bulk message is written only to the node whose id it names. A witness may
// have taken over a mirror's address, and must never be sent a user's data.
//
// # Failures
//
// A killed process is noticed with no timer: its kernel closes the control
// connection, the circuit dials again at once, and [Handler.Refused] reports the
// answer. A connection that merely goes quiet is another matter, for TCP would
// retry it at ever longer intervals and so prolong a partition that has healed.
// The accepting end therefore reports how many bytes it has read, and the
// dialler gives up after three timeouts in which that count lags and stands
// still. A link that moves at all is never cut.
//
// # Levels
//
// A hello says the highest level that its sender supports. See [Transport.Require].
//
// # Links
//
// A stream of [KindLink] comes from another site. It proves a link secret, which
// opens no other kind, and the site's secret does not open it. A node that has
// either secret neither makes nor accepts a link in plaintext. A [Pipe] runs on it:
// both ends send LinkMessages in a circuit's frames, and an empty one after a second
// with nothing to say.
//
// # The wire
//
// With secrets, a connection begins with TLS (see package trust) and nothing
// else is parsed until that is done. A link offers the application protocol
// "heliograph-link", which tells the acceptor whose keys to use. Then the dialler
// and the acceptor each send
//
//	"HLGR\r\n" | length u16 | messages.Hello
//
// On a stream the rest is the caller's. On a circuit the dialler sends frames,
//
//	sequence u32 | length u32 | CRC-32C of the body u32 | messages.PeerMessage
//
// numbered from 0, and a length of 0xFFFFFFFF with no body says goodbye. The
// acceptor sends receipts: each a u64 count of all the bytes that it has read
// from the socket, beneath any TLS. Integers are big-endian.
package transport

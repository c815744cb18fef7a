// Package trust holds what a node checks others against: the site's and the
// links' secrets for the peer port, and the API's bearer tokens, its certificate,
// and the authority that signs its clients'.
//
// # Secrets
//
// A secret never crosses the network. HKDF turns it into an Ed25519 key, and
// two peers run TLS 1.3 in which each signs with the key of its first secret
// and accepts the key of any of its own. Whoever can reach the port can learn
// the public key and test guesses against it at leisure, so a secret should
// come from [NewSecret].
//
// Links derive their keys under another label ([Secrets.With]), so a key that
// was proven for one purpose counts for nothing in the other. A link secret may be
// bound to one site, which then uses no other.
//
// Rotation takes three edits, each made on every node some seconds before the
// next: add the new secret below the old, move it to the top, remove the old.
//
// # Files
//
// A file that is broken at the start is an error. After that it is read again
// when it is used, at most four times a second, so the package starts no
// goroutine and has nothing to close. A version that is missing or broken is
// logged once, and the last good one stays in force.
//
// Secret and token files may have CRLF line ends, a byte order mark, blank
// lines and lines that start with #. No error or log line quotes a file.
package trust

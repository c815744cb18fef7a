// Package binding joins a kv.Client to the [Site] that does its work: a session
// over the network, or a caller of the service in this process. It is not for import.
//
// A client embeds a [Slot], whose field and method are unexported. So packages
// under cluster can [Bind] a client, and kv exports no constructor for it. A node
// gives package etcdapi what that needs in the same way.
//
// A site's type parameter is always kv.Status. That type is declared in package kv, where
// users read its documentation, and kv imports this package.
package binding

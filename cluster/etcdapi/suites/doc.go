// Package suites runs etcd's own clients and others' tests against real heliograph processes: a primary, a
// mirror and a witness. It is a module of its own, so that what it fetches is no dependency of the product.
//
// Only the comparison with a real etcd runs unasked. The script .ci/etcd installs what the others need,
// and runs them with -all. They need Linux, where every address of 127.0.0.0/8 is loopback.
package suites

// Command heliograph runs a node of the Heliograph key-value store, and is its
// client on the command line. To try a site of three nodes:
//
//	heliograph local
//
// docs/cli.md is the reference. Each command is a struct whose tags are its
// flags and whose Run method does the work. It uses only what any program may:
// packages cluster and cluster/kv.
//
// Data goes to standard output; errors, questions and progress go to standard
// error. The exit status is 0 for success, 1 for failure and 2 for bad usage.
package main

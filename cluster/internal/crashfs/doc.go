// Package crashfs is for tests of storage. It has a file system in memory that
// shows what a power loss would leave just before each write, sync or change of
// name, and helpers to read and damage files.
package crashfs

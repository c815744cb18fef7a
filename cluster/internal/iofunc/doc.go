// Package iofunc makes functions into readers and writers. It is not for import.
package iofunc

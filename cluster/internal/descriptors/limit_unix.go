//go:build unix

package descriptors

import (
	"math"
	"syscall"
)

func limit() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // It fails only for a bad argument.
	return int(min(files.Cur, math.MaxInt32))
}

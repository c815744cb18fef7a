//go:build !unix

package descriptors

import "math"

func limit() int { return math.MaxInt32 }

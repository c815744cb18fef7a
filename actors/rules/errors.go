package rules

import "errors"

// ErrCorrupt marks stored bytes that are not what was written, as opposed to a
// disk that reports an error. A node can recover from it by being seeded again.
var ErrCorrupt = errors.New("stored data is corrupt")

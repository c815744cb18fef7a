//go:build !unix

package datadir

import "io/fs"

func ownerOf(fs.FileInfo) (user int, known bool) { return 0, false }

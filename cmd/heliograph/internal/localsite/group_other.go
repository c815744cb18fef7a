//go:build !unix

package localsite

import "syscall"

func ownGroup() *syscall.SysProcAttr { return nil }

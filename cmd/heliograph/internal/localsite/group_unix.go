//go:build unix

package localsite

import "syscall"

// ownGroup keeps a terminal's Ctrl-C from the child, which the parent would
// take for a crash. It also has the system wake a frozen child whose parent dies.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Package process runs the servers under test as child processes, on Linux.
package process

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Process is a server's command line, and the process that last ran it.
type Process struct {
	Name    string
	Command []string
	Env     []string
	LogFile string

	running *exec.Cmd
}

// Start starts the server. The system kills it if this program dies.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(p.Command[0], p.Command[1:]...)
	cmd.Env = append([]string{}, p.Env...) // Not nil: the server inherits no setting.
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	p.running = cmd
	return nil
}

// Kill sends SIGKILL, if the server runs, and waits for its end.
func (p *Process) Kill() {
	if p.running != nil {
		_ = p.running.Process.Kill() // It may have ended by itself.
		_ = p.running.Wait()
		p.running = nil
	}
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() error { return p.running.Process.Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (p *Process) Thaw() error { return p.running.Process.Signal(syscall.SIGCONT) }

// PeakMemoryBytes is the most resident memory that the process has had.
func (p *Process) PeakMemoryBytes() (uint64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.running.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes uint64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("read the peak memory of %s: %w", p.Name, err)
	}
	return kibibytes << 10, nil
}

// FreeAddresses returns loopback addresses that are free now. Their ports are
// below those of outgoing connections, which could take one while its server is down.
func FreeAddresses(count int) ([]string, error) {
	var addresses []string
	for attempts := 0; len(addresses) < count; attempts++ {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(10000)))
		if err == nil {
			defer l.Close()
			addresses = append(addresses, l.Addr().String())
		} else if attempts > 100*count {
			return nil, err
		}
	}
	return addresses, nil
}

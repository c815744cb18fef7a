// Package process runs the servers under test as child processes, on Linux.
package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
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

// Run runs a command to its end, and returns the most resident memory that it was seen to have had.
func (p *Process) Run(ctx context.Context) (peakBytes uint64, err error) {
	if err := p.Start(); err != nil {
		return 0, err
	}
	defer p.Kill()
	// The kernel's own account of an ended child includes this program's memory, from before the exec.
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		peak, err := p.PeakMemoryBytes()
		if err != nil {
			return peakBytes, p.running.Wait()
		}
		peakBytes = peak
	}
	return 0, ctx.Err()
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() error { return p.running.Process.Signal(syscall.SIGSTOP) }

// Ports are tried in order, so that no two callers get one port before either has bound it.
var (
	firstPort = rand.Uint32N(portCount)
	nextPort  atomic.Uint32
)

const lowestPort, portCount = 10000, 10000

// FreeAddresses returns loopback addresses that are free now. Their ports are
// below those of outgoing connections, which could take one while its server is down.
func FreeAddresses(count int) ([]string, error) {
	var addresses []string
	for attempts := 0; len(addresses) < count; attempts++ {
		l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lowestPort+(firstPort+nextPort.Add(1))%portCount))
		if err == nil {
			l.Close()
			addresses = append(addresses, l.Addr().String())
		} else if attempts > 100*count {
			return nil, err
		}
	}
	return addresses, nil
}

// Go runs the go command in dir, and returns what it printed.
func Go(ctx context.Context, dir string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &complaint)
	}
	return strings.TrimSpace(string(output)), nil
}

// Poll calls check until it returns nil. After two minutes it gives up with check's error.
func Poll(ctx context.Context, check func() error) error {
	const interval, patience = 20 * time.Millisecond, 2 * time.Minute
	for began := time.Now(); ; time.Sleep(interval) {
		err := check()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case time.Since(began) > patience:
			return fmt.Errorf("after %s: %w", patience, err)
		}
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// The command is told to stop when a fifth of the TTL is left since the last renewal was sent,
// and is killed when a tenth is.
const stopShare, killShare = 5, 10

var errNotRenewed = fmt.Errorf("%w: it could not be renewed in time", kv.ErrLockLost)

// exitStatus is that of a command that has spoken for itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// fenceVariable gives the command that holds a lock its fence.
const fenceVariable = variablePrefix + "LOCK_FENCE"

type lockCommand struct {
	treeArgument
	Key     string         `arg:"" help:"The lock's key."`
	Command []string       `arg:"" sep:"none" help:"The command and its arguments, after --."`
	TTL     time.Duration  `env:"-" default:"10s" placeholder:"DURATION" help:"How long the lock outlasts this process. Default: ${default}."`
	Wait    *time.Duration `placeholder:"DURATION" help:"Give up if the lock is not free within this time; 0 tries once. Default: no limit."`
	Holder  string         `placeholder:"NAME" help:"The name that others see. Default: the host's name and the process id."`
	Site    connection     `embed:""`
}

func (c *lockCommand) Run(ctx context.Context) error {
	// A command that cannot start should not wait for the lock first.
	if _, err := exec.LookPath(c.Command[0]); err != nil {
		return err
	}
	return c.Site.call(ctx, briefWait, func(granting context.Context, client *kv.Client) error {
		lease, err := client.Leases().Grant(granting, c.TTL)
		if err != nil {
			return err
		}
		defer func() {
			revoking, cancel := c.Site.step(context.WithoutCancel(ctx), briefWait)
			defer cancel()
			if err := client.Leases().Revoke(revoking, lease); err != nil && !errors.Is(err, kv.ErrNoSuchLease) {
				fmt.Fprintln(os.Stderr, "heliograph: the lock may stay until its TTL ends:", err)
			}
		}()
		fence, err := c.acquire(ctx, client, lease)
		if err != nil {
			return err
		}
		return c.hold(ctx, client, lease, fence)
	})
}

func (c *lockCommand) acquire(ctx context.Context, client *kv.Client, lease kv.LeaseID) (kv.Fence, error) {
	waiting, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(client.Leases().Keep(waiting, lease)) }()
	host, _ := os.Hostname() // The name is only for people.
	fence, err := client.Locks(c.Tree).Acquire(waiting, c.Key, lease, cmp.Or(c.Holder, fmt.Sprint(host, ":", os.Getpid())), *cmp.Or(c.Wait, new(kv.MaxTTL)))
	if err != nil {
		return fence, cmp.Or(context.Cause(waiting), err)
	}
	return fence, nil
}

// hold runs the command, and stops it if the lock is lost or the user interrupts.
func (c *lockCommand) hold(ctx context.Context, client *kv.Client, lease kv.LeaseID, fence kv.Fence) error {
	held, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	renew := func(by time.Time) (next time.Time, err error) {
		renewing, cancel := context.WithDeadline(held, by)
		defer cancel()
		next = time.Now().Add(c.TTL - c.TTL/stopShare)
		if _, err = client.Leases().Renew(renewing, lease); err == nil {
			err = c.checkHolder(renewing, client, fence)
		}
		return next, err
	}
	by, err := renew(time.Now().Add(c.TTL / 2))
	if err != nil {
		return err
	}
	go func() {
		for pause := c.TTL / 4; held.Err() == nil; {
			time.Sleep(min(pause, time.Until(by)))
			switch next, err := renew(by); {
			case err == nil:
				by = next
			case errors.Is(err, kv.ErrLockLost), errors.Is(err, kv.ErrNoSuchLease):
				lose(fmt.Errorf("%w: its key or its lease has gone", kv.ErrLockLost))
			case time.Until(by) <= 0:
				lose(errNotRenewed)
			}
		}
	}()
	return c.runCommand(held, fence)
}

func (c *lockCommand) checkHolder(ctx context.Context, client *kv.Client, fence kv.Fence) error {
	holder, err := client.Locks(c.Tree).Holder(ctx, c.Key)
	if errors.Is(err, kv.ErrNotFound) || (err == nil && holder.Fence != fence) {
		return kv.ErrLockLost
	}
	return err
}

func (c *lockCommand) runCommand(held context.Context, fence kv.Fence) error {
	command := exec.CommandContext(held, c.Command[0], c.Command[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env = append(os.Environ(), fenceVariable+"="+fence.String())
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.WaitDelay = c.TTL/stopShare - c.TTL/killShare
	// No signal may end this process before the command, which would run on without the lock.
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer close(signals)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return err
	}
	go func() {
		// These fail only if it has ended.
		<-signals
		_ = command.Cancel()
		<-signals
		_ = command.Process.Kill()
	}()
	err := command.Wait()
	if held.Err() != nil {
		return fmt.Errorf("%w, so the command was stopped", context.Cause(held))
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return exitStatus(128 + status.Signal())
		}
		return exitStatus(exit.ExitCode())
	}
	return err
}

type holderCommand struct {
	keyArguments
	Site connection `embed:""`
}

func (c *holderCommand) Run(ctx context.Context) error {
	return c.Site.call(ctx, briefWait, func(ctx context.Context, client *kv.Client) error {
		switch holder, err := client.Locks(c.Tree).Holder(ctx, c.Key); {
		case errors.Is(err, kv.ErrNotFound):
			return fmt.Errorf("nobody holds %q in tree %q", c.Key, c.Tree)
		case err != nil:
			return err
		case holder.Lease.IsZero():
			fmt.Println(cmp.Or(printable(holder.Name), "a holder with no name"))
		default:
			fmt.Printf("%s, with lease %s and fence %s\n", cmp.Or(printable(holder.Name), "a holder with no name"), holder.Lease, holder.Fence)
		}
		return nil
	})
}

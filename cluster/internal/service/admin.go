package service

import (
	"context"
	"io"

	"github.com/heliograph-kv/heliograph/messages"
)

// Backup streams a backup, or what an archive asks for.
func (c *Caller) Backup(ctx context.Context, w io.Writer, request *messages.BackupRequest) error {
	if err := c.admitStream(ctx, Backup); err != nil {
		return err
	}
	return c.recordBackup(request, c.service.session.Backup(c.charged(ctx), w, request))
}

// BeginCheck has every data node check its copy at once, and returns that check's number.
func (c *Caller) BeginCheck(ctx context.Context) (number uint64, err error) {
	if err := c.Admit(Administer); err != nil {
		return 0, err
	}
	number, err = c.service.session.BeginCheck(ctx)
	return number, c.record("verify", err)
}

// Failover makes the named member, or else the best mirror, the primary.
func (c *Caller) Failover(ctx context.Context, to string) (newPrimary string, err error) {
	if err := c.Admit(Administer); err != nil {
		return "", err
	}
	newPrimary, err = c.service.session.Failover(ctx, to)
	return newPrimary, c.recordFailover(to, err)
}

// ChangeMember returns once the change is committed.
func (c *Caller) ChangeMember(ctx context.Context, action messages.MemberChange_Action, name string) error {
	if err := c.Admit(Administer); err != nil {
		return err
	}
	return c.recordMemberChange(action, name, c.service.session.ChangeMember(ctx, action, name))
}

// Links returns the primary's report on the site's links.
func (c *Caller) Links(ctx context.Context) (*messages.LinkReport, error) {
	if err := c.Admit(Read); err != nil {
		return nil, err
	}
	report, err := c.service.session.Links(ctx)
	return c.visibleLinks(report), err
}

// ChangeLinks returns once the change is committed.
func (c *Caller) ChangeLinks(ctx context.Context, change *messages.LinkChange) error {
	if err := c.Admit(Administer); err != nil {
		return err
	}
	return c.recordLinkChange(change, c.service.session.ChangeLinks(ctx, change))
}

// WaitLink returns once a linked site has all that was written here before the call.
func (c *Caller) WaitLink(ctx context.Context, site string) error {
	if err := c.Admit(Administer); err != nil {
		return err
	}
	return c.service.session.WaitLink(ctx, site)
}

// Drain makes the site refuse writes, and waits for every link.
func (c *Caller) Drain(ctx context.Context) (unshipped []string, err error) {
	if err := c.Admit(Administer); err != nil {
		return nil, err
	}
	unshipped, err = c.service.session.Drain(ctx)
	return unshipped, c.record("drain", err)
}

package binding

import (
	"context"
	"io"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/session"
	"github.com/heliograph-kv/heliograph/messages"
)

// Site is all that a client can ask of a site. Package session explains the methods.
type Site[Status any] interface {
	Get(ctx context.Context, key *messages.ReadKey, stale bool) (*messages.KeyValue, error)
	Lookup(ctx context.Context, request *messages.LookupRequest) (*messages.Lookup, error)
	Scan(ctx context.Context, request *messages.ScanRequest, page func([]*messages.KeyValue) bool) error
	Watch(ctx context.Context, request *messages.WatchRequest, page func(*messages.WatchPage) bool) error
	Trees(ctx context.Context) ([]*messages.TreeInfo, error)

	Write(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error)
	Sweep(ctx context.Context, write *messages.Write, minCopies int) (last model.Result, deleted int, err error)
	DeleteSet(ctx context.Context, write *messages.Write, minCopies int) (model.Result, error)
	Lock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error)
	TryLock(ctx context.Context, tree string, key []byte, ttl time.Duration) (*session.Lock, error)
	Acquire(ctx context.Context, tree string, key []byte, lease uint64, holder string, wait time.Duration) (model.Result, error)

	Status(ctx context.Context) (Status, error)
	Backup(ctx context.Context, w io.Writer, request *messages.BackupRequest) error
	BeginCheck(ctx context.Context) (number uint64, err error)
	Failover(ctx context.Context, to string) (newPrimary string, err error)
	ChangeMember(ctx context.Context, action messages.MemberChange_Action, name string) error
	Links(ctx context.Context) (*messages.LinkReport, error)
	ChangeLinks(ctx context.Context, change *messages.LinkChange) error
	WaitLink(ctx context.Context, site string) error
	Drain(ctx context.Context) (unshipped []string, err error)

	Close()
}

// Slot holds what its owner exports to no program.
type Slot[Held any] struct{ held Held }

func (s *Slot[Held]) own() *Slot[Held] { return s } //nolint:unused // The functions below call it through an interface.

// Owner is what embeds a slot.
type Owner[Held any] interface{ own() *Slot[Held] }

// Bind fills an owner's slot.
func Bind[Held any](owner Owner[Held], held Held) { owner.own().held = held }

// Of returns what an owner's slot holds.
func Of[Held any](owner Owner[Held]) Held { return owner.own().held }

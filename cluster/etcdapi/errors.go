package etcdapi

import (
	"context"
	"errors"
	"io"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heliograph-kv/heliograph/cluster/internal/model"
	"github.com/heliograph-kv/heliograph/cluster/internal/service"
)

// inEtcdsWords has the errors that clients know by their text. The first that matches counts.
var inEtcdsWords = []struct{ ours, theirs error }{
	{model.ErrUnknownOutcome, rpctypes.ErrGRPCTimeout},
	{model.ErrClosed, rpctypes.ErrGRPCStopped},
	{model.ErrUnavailable, rpctypes.ErrGRPCTimeout},
	{model.ErrCompacted, rpctypes.ErrGRPCCompacted},
	{model.ErrFutureRevision, rpctypes.ErrGRPCFutureRev},
	{model.ErrNoSuchLease, rpctypes.ErrGRPCLeaseNotFound},
	{model.ErrZeroLease, rpctypes.ErrGRPCLeaseNotFound},
	{model.ErrLeaseExists, rpctypes.ErrGRPCLeaseExist},
	{model.ErrNoSpace, rpctypes.ErrGRPCNoSpace},
	{model.ErrOverloaded, rpctypes.ErrGRPCRequestTooManyRequests},
	{service.ErrUnknownToken, rpctypes.ErrGRPCInvalidAuthToken},
	{model.ErrUnauthorized, rpctypes.ErrGRPCUserEmpty},
	{model.ErrForbidden, rpctypes.ErrGRPCPermissionDenied},
}

// inOurWords has the codes of the errors that etcd does not have.
var inOurWords = []struct {
	ours error
	code codes.Code
}{
	{service.ErrLargeReply, codes.ResourceExhausted},
	{model.ErrTooLarge, codes.InvalidArgument},
	{model.ErrInvalid, codes.InvalidArgument},
	{model.ErrWrongMode, codes.FailedPrecondition},
	{model.ErrRefused, codes.FailedPrecondition},
	{model.ErrNeedsUpgrade, codes.FailedPrecondition},
	{model.ErrDrained, codes.FailedPrecondition},
}

func (c *call) statusOf(err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(c.ctx); errors.Is(cause, context.DeadlineExceeded) {
		return rpctypes.ErrGRPCDeadlineExceeded
	} else if errors.Is(cause, context.Canceled) {
		return rpctypes.ErrGRPCCanceled
	} else if cause != nil {
		return cause
	}
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	// Only a put that keeps a value or a lease has a condition.
	if _, ok := errors.AsType[model.FailedOp](err); ok {
		return rpctypes.ErrGRPCKeyNotFound
	}
	for _, known := range inEtcdsWords {
		if errors.Is(err, known.ours) {
			return known.theirs
		}
	}
	for _, known := range inOurWords {
		if errors.Is(err, known.ours) {
			return status.Errorf(known.code, "tree %q: %v", c.server.config.Tree, err)
		}
	}
	return status.Error(codes.Unavailable, err.Error())
}

// tookEffect keeps a failure to read what a write found from looking like a refusal of the write.
func tookEffect(err error) error {
	return status.Errorf(codes.Unavailable, "the write took effect, but its reply could not be read: %v", err)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

package heliograph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Status asks this node, and no other, for its view.
func (n *Node) Status(ctx context.Context) (kv.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var status kv.Status
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.API+"/v1/status", nil)
	if err != nil {
		return status, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}

// Healthy returns nil if every node is ready and finds the site protected.
func (s *Site) Healthy(ctx context.Context) error {
	var primary *Node
	for _, node := range s.Nodes {
		status, err := node.Status(ctx)
		if err == nil {
			err = protected(status)
		}
		if err != nil {
			return err
		}
		if status.Role == kv.RolePrimary {
			primary = node
		}
	}
	if primary == nil {
		return errNoPrimary
	}
	s.primary = primary
	return nil
}

var errNoPrimary = errors.New("there is no primary")

func protected(status kv.Status) error {
	if !status.Ready || status.Health != kv.HealthProtected {
		return fmt.Errorf("%s (ready: %t) finds the site %s: %s", status.Name, status.Ready, status.Health, status.Reason)
	}
	return nil
}

// AwaitHealthy waits until the site is healthy, and returns its primary.
func (s *Site) AwaitHealthy(ctx context.Context) (*process.Process, error) {
	if err := process.Poll(ctx, func() error { return s.Healthy(ctx) }); err != nil {
		return nil, err
	}
	return &s.primary.Process, nil
}

// AwaitSuccessor waits until the other data node is primary. It never asks the former one.
func (s *Site) AwaitSuccessor(ctx context.Context, former *process.Process) error {
	successor := s.Nodes[0]
	if &successor.Process == former {
		successor = s.Nodes[1]
	}
	return process.Poll(ctx, func() error {
		status, err := successor.Status(ctx)
		if err != nil || status.Role != kv.RolePrimary {
			return errors.Join(fmt.Errorf("no node took over from %s", former.Name), err)
		}
		s.primary = successor
		return nil
	})
}

// Elections counts those since the site was founded, won or not.
func (s *Site) Elections(ctx context.Context) (uint64, error) {
	term, err := s.term(ctx)
	return term - s.firstTerm, err
}

func (s *Site) term(ctx context.Context) (uint64, error) {
	status, err := s.primary.Status(ctx)
	return status.Term, err
}

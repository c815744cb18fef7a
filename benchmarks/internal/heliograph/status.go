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

const (
	pollInterval = 50 * time.Millisecond
	patience     = time.Minute
)

// Status asks this node, and no other, for its view.
func (n *Node) Status(ctx context.Context) (kv.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var status kv.Status
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.api+"/v1/status", nil)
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

// Healthy returns the primary if every node is ready and the site is as safe as its size allows.
func (s *Site) Healthy(ctx context.Context) (*Node, error) {
	want := kv.HealthProtected
	if len(s.Nodes) == 1 {
		want = kv.HealthSingle
	}
	var primary *Node
	for _, node := range s.Nodes {
		status, err := node.Status(ctx)
		switch {
		case err != nil:
			return nil, err
		case !status.Ready || status.Health != want:
			return nil, fmt.Errorf("%s (ready: %t) finds the site %s: %s", node.Name, status.Ready, status.Health, status.Reason)
		case status.Role == kv.RolePrimary:
			primary = node
		}
	}
	if primary == nil {
		return nil, errors.New("there is no primary")
	}
	return primary, nil
}

// AwaitHealthy waits until the site is healthy, and returns its primary.
func (s *Site) AwaitHealthy(ctx context.Context) (*process.Process, error) {
	var primary *Node
	err := poll(ctx, func() (err error) {
		primary, err = s.Healthy(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &primary.Process, nil
}

// AwaitSuccessor waits until another node is primary. It never asks the former one.
func (s *Site) AwaitSuccessor(ctx context.Context, former *process.Process) error {
	return poll(ctx, func() error {
		for _, node := range s.Nodes {
			if node.Name == former.Name || node.witness {
				continue
			}
			if status, err := node.Status(ctx); err == nil && status.Role == kv.RolePrimary {
				return nil
			}
		}
		return fmt.Errorf("no node took over from %s", former.Name)
	})
}

// Mirror returns a data node other than the primary.
func (s *Site) Mirror(primary *Node) *Node {
	for _, node := range s.Nodes {
		if node != primary && !node.witness {
			return node
		}
	}
	return nil
}

func poll(ctx context.Context, check func() error) error {
	for began := time.Now(); ; time.Sleep(pollInterval) {
		err := check()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(began) > patience {
			return fmt.Errorf("after %s: %w", patience, err)
		}
	}
}

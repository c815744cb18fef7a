package heliograph

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/heliograph-kv/heliograph/benchmarks/internal/process"
	"github.com/heliograph-kv/heliograph/cluster"
	"github.com/heliograph-kv/heliograph/cluster/kv"
)

// Embedded is three nodes in this process, which talk over loopback. It is called at its primary.
type Embedded struct {
	Trees
	nodes []*cluster.Node
}

// Embed founds a site in dir, and waits until it is protected.
func Embed(ctx context.Context, dir string) (*Embedded, error) {
	e := &Embedded{}
	if err := e.open(ctx, dir); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Embedded) open(ctx context.Context, dir string) error {
	addresses, err := process.FreeAddresses(nodes)
	if err != nil {
		return err
	}
	founders := map[string]string{}
	for i, address := range addresses {
		founders[fmt.Sprint("n", i)] = address
	}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		config := cluster.Config{Dir: filepath.Join(dir, name), Name: name, Site: cluster.SiteConfig{Founders: founders}}
		if i == witness {
			config.Role = cluster.RoleWitness
		}
		node, err := cluster.Open(ctx, config)
		if err != nil {
			return err
		}
		e.nodes = append(e.nodes, node)
	}
	return process.Poll(ctx, func() error {
		for _, node := range e.nodes {
			status, err := node.Status(ctx)
			if err != nil {
				return err
			}
			if status.Role == kv.RolePrimary {
				e.Trees = Trees{node.Tree(TreeName)}
				return protected(status)
			}
		}
		return errNoPrimary
	})
}

// Close stops the nodes, with no time for a handover.
func (e *Embedded) Close() {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	for _, node := range e.nodes {
		_ = node.Shutdown(now) // Its data is about to be removed.
	}
}

// Processes is empty: the nodes are in this one.
func (e *Embedded) Processes() []*process.Process { return nil }

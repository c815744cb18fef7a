//go:build linux || darwin

package torture

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

const smallDiskBytes, reserveBytes = 64 << 20, 24 << 20

// moveToSmallDisks gives each node a tmpfs of its own, or says why it cannot. They
// are mounted in a user namespace, which takes no privilege, and which the nodes
// enter. The test reaches them through the root of the process that holds it.
func (s *site) moveToSmallDisks(t *testing.T) error {
	script := fmt.Sprintf(`for disk; do mount -t tmpfs -o size=%d tmpfs "$disk" || exit; done; echo; read _`, smallDiskBytes)
	holder := exec.Command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
	for _, n := range s.nodes {
		holder.Args = append(holder.Args, n.disk)
	}
	var complaint bytes.Buffer
	holder.Stderr = &complaint
	lifeline, err := holder.StdinPipe()
	check(t, err)
	mounted, err := holder.StdoutPipe()
	check(t, err)
	if err := holder.Start(); err != nil {
		return err
	}
	if _, err := bufio.NewReader(mounted).ReadByte(); err != nil {
		err = holder.Wait()
		return fmt.Errorf("mount a tmpfs in a user namespace: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	t.Cleanup(func() {
		lifeline.Close()
		_ = holder.Wait() // Its read fails, which is how it ends.
	})
	enter := []string{"nsenter", "--target", fmt.Sprint(holder.Process.Pid), "--user", "--mount", "--preserve-credentials"}
	if output, err := exec.Command(enter[0], append(enter[1:], "true")...).CombinedOutput(); err != nil {
		return fmt.Errorf("enter a user namespace: %w: %s", err, bytes.TrimSpace(output))
	}
	s.enter = enter
	for _, n := range s.nodes {
		n.disk = fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, n.disk)
	}
	return nil
}

func (n *node) ballast() string { return filepath.Join(n.disk, "ballast") }

// fillDisk takes all of a small disk's free space but so many bytes.
func (n *node) fillDisk(leaveBytes int64) {
	ballast, err := os.OpenFile(n.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if !n.must(err) {
		return
	}
	defer ballast.Close()
	var usage syscall.Statfs_t
	if !n.must(syscall.Statfs(n.disk, &usage)) {
		return
	}
	free := min(int64(usage.Bavail)*int64(usage.Bsize), smallDiskBytes) //nolint:unconvert // The types differ between systems.
	if _, err := io.CopyN(ballast, rand.Reader, max(0, free-leaveBytes)); !errors.Is(err, syscall.ENOSPC) {
		n.must(err)
	}
}

// startWithFileLimit starts a process whose writes fail beyond an offset in any file.
func (n *node) startWithFileLimit(bytes int) {
	const blockBytes = 512
	n.launch(true, "/bin/sh", "-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, bytes/blockBytes), "sh")
}

// mendDisk frees the ballast. A process whose disk has failed may be about to exit, so it is ended.
func (n *node) mendDisk() {
	if n.running() && n.process.diskFails.Load() {
		n.kill()
	}
	n.must(os.RemoveAll(n.ballast()))
}

// keepDisk copies a data directory off a small disk, which vanishes with the test.
func (n *node) keepDisk() {
	if kept := filepath.Join(n.dir, n.name); kept != n.disk {
		if err := os.CopyFS(filepath.Join(kept, "data"), os.DirFS(n.dataDir())); err != nil {
			n.journal.Printf("the directory of %s is not kept: %v", n.name, err)
		}
	}
}

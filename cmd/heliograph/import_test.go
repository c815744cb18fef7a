//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/heliograph-kv/heliograph/actors/eventually"
	"github.com/heliograph-kv/heliograph/cluster/kv"
	"github.com/heliograph-kv/heliograph/cmd/heliograph/internal/jsonl"
)

func TestBatchesKeepOrderWithinTheLimits(t *testing.T) {
	var input strings.Builder
	const small, large = 3 * kv.MaxBatchOps, 6
	for i := range small {
		fmt.Fprintf(&input, "{\"id\":%d}\n", i)
	}
	for i := range large {
		fmt.Fprintf(&input, "{\"id\":%d,\"v\":%q}\n", i, strings.Repeat("v", kv.MaxValueBytes-20))
	}
	lines := 0
	for batches := readBatches(t.Context(), strings.NewReader(input.String()), jsonl.Options{KeyField: "id"}); ; {
		batch := <-batches
		var puts kv.Batch
		for _, entry := range batch.entries {
			puts.Put(entry.Key, entry.Value)
		}
		lines += puts.Len()
		if puts.Len() > kv.MaxBatchOps || puts.Size() > kv.MaxBatchBytes || puts.Len() > 0 && batch.lastLine != lines {
			t.Fatalf("after %d lines: a batch of %d, with %d bytes, up to line %d", lines, puts.Len(), puts.Size(), batch.lastLine)
		}
		if batch.end != nil {
			if !errors.Is(batch.end, io.EOF) || lines != small+large {
				t.Errorf("%v after %d lines", batch.end, lines)
			}
			return
		}
	}
}

func TestUnfinishedImportSaysWhatItStored(t *testing.T) {
	long(t)
	site := startSite(t, 1)
	begin := func(tree string) *pipedImport {
		running := site.startImport(t, tree, "--timeout=2s")
		fmt.Fprint(running.input, "{\"id\":1}\n\n{\"id\":2}\n")
		site.awaitKey(t, tree, "2")
		return running
	}
	want := func(running *pipedImport, text string) {
		t.Helper()
		err := running.Wait()
		if running.ProcessState.ExitCode() != exitFailure || !strings.Contains(running.output.String(), text) {
			t.Errorf("%v: %s", err, &running.output)
		}
	}

	running := begin("interrupted")
	check(t, running.Process.Signal(os.Interrupt))
	want(running, "Stored: 2 records, up to line 3. Nothing after that was stored.")

	running = begin("frozen")
	node := site.Nodes[0].Process()
	check(t, node.Signal(syscall.SIGSTOP))
	defer site.Nodes[0].Kill()
	eventually.Holds(t, "the node is frozen", func() bool {
		_, err := site.Nodes[0].Status(t.Context())
		return err != nil
	})
	fmt.Fprint(running.input, "{\"id\":3}\n")
	want(running, "Stored: 2 records, up to line 3")
}

func TestTreesLargerThanABatchAreCopiedWhole(t *testing.T) {
	long(t)
	site := startSite(t, 1)
	var counters, set strings.Builder
	for i := range kv.MaxBatchOps + 1 {
		fmt.Fprintf(&counters, "{\"key\":\"%05d\",\"value\":%d}\n", i, i-5)
		fmt.Fprintf(&set, "{\"key\":\"all\",\"members\":[\"%05d\"]}\n", i)
	}
	copyThrough := func(tree, lines string) string {
		load := site.command(t, "import", tree, "-")
		load.Stdin, load.Stderr = strings.NewReader(lines), t.Output()
		check(t, load.Run())
		return site.run(t, "export", tree)
	}
	if copyThrough("counters", counters.String()) != counters.String() {
		t.Error("the counters have changed")
	}
	parts := copyThrough("set", set.String())
	if lines := strings.Count(parts, "\n"); lines != 2 || copyThrough("copy", parts) != parts {
		t.Errorf("the set took %d lines, or its copy differs", lines)
	}
	if members := strings.Count(site.run(t, "sets", "get", "copy", "all"), "\n"); members != kv.MaxBatchOps+1 {
		t.Errorf("the copy has %d members", members)
	}
	if keys := site.run(t, "scan", "copy", "--keys"); keys != "all\n" {
		t.Errorf("the keys are %q", keys)
	}
}

func TestDoubtfulBatchIsNotCountedEitherWay(t *testing.T) {
	got := tally{records: 2, lastLine: 3, doubtful: &lineBatch{lastLine: 9}}.String()
	if want := "Stored: 2 records, up to line 3 for certain. Lines 4 to 9 were sent and not answered: all of them are stored, or none."; got != want {
		t.Errorf("got %q", got)
	}
}

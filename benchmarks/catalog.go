package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

type benchmark struct {
	name, group string
	rounds      int
	duration    time.Duration
	run         func(context.Context, *bench) error
	about       string
}

var catalog = []benchmark{
	{"writes", "peers", 3, time.Minute, forEachValues(writes), "256 writers, and the witness under them"},
	{"overwrite", "peers", 1, time.Minute, forEachValues(overwrite), "256 writers on a million keys, some far more often than others"},
	{"latency", "peers", 3, 5 * time.Second, forEachValues(latency), "one writer"},
	{"reads", "peers", 3, 2 * time.Second, forEachValues(reads), "256 linearizable readers"},
	{"failover", "peers", 4, 300 * time.Millisecond, forEachValues(failover), "a killed, a frozen and a replaced primary"},

	{"keys", "growth", 2, 5 * time.Second, forEachValues(millionKeys), "a million keys: reads, scans, a restart and the disk"},
	{"trees", "growth", 3, 4 * time.Second, manyTrees, "one tree against a thousand"},
	{"crowd", "growth", 3, 3 * time.Second, crowd, "4,096 writers against 256"},
	{"mixed", "growth", 3, 2 * time.Second, mixed, "reads and writes together"},
	{"seed", "growth", 1, 10 * time.Second, forEachValues(seed), "filling a wiped mirror with 1 GiB, under load"},
	{"watchers", "growth", 3, 4 * time.Second, idleWatchers, "a thousand idle watchers"},
	{"expiry", "growth", 1, 25 * time.Second, massExpiry, "a million keys that expire together"},
	{"brief", "growth", 1, 15 * time.Second, briefKeys, "a full load of keys that live for a second"},
	{"memory", "growth", 1, 5 * time.Second, memory, "stalled watches and listings, and large writes"},
	{"churn", "growth", 1, 10 * time.Second, churn, "the disk after overwrites, a drop and stalled readers"},
	{"queue", "growth", 1, 30 * time.Second, queue, "queues, linked and not, as they age"},

	{"sales", "services", 3, 4 * time.Second, sales, "32 buyers of one item, in transactions"},
	{"locks", "services", 3, 5 * time.Second, locks, "2,000 waiters for one lock"},
	{"leases", "services", 1, 15 * time.Second, leases, "10,000 leases that are renewed each second"},

	{"etcd-writes", "etcd", 3, time.Minute, forEachValues(etcdWrites), "256 writers, through etcd's client"},
	{"etcd-compares", "etcd", 3, time.Minute, forEachValues(etcdCompares), "256 writers that compare and then put"},
	{"etcd-reads", "etcd", 3, time.Minute, forEachValues(etcdReads), "256 linearizable readers"},
	{"etcd-latency", "etcd", 3, time.Minute, forEachValues(etcdLatency), "one writer"},
	{"etcd-paging", "etcd", 3, 5 * time.Second, forEachValues(etcdPaging), "paging through 100,000 keys"},
	{"etcd-failover", "etcd", 4, 300 * time.Millisecond, forEachValues(etcdFailover), "a killed leader, for a client of a survivor"},
	{"etcd-delete", "etcd", 1, 3 * time.Second, forEachValues(etcdDelete), "a range delete of 200,000 keys"},
	{"etcd-memory", "etcd", 1, 5 * time.Second, etcdMemory, "stalled watches and listings, and large writes"},

	{"linked", "links", 3, 4 * time.Second, linked, "writes with one link attached"},
	{"idle-trees", "links", 2, 3 * time.Second, idleTrees, "a thousand idle linked trees"},
	{"backlog", "links", 3, 3 * time.Second, backlog, "draining over a 50 ms round trip, and on loopback"},
	{"delivery", "links", 3, 4 * time.Second, delivery, "one write across an idle link"},
	{"wire", "links", 1, time.Second, wireBytes, "bytes between sites"},

	{"archive", "backups", 3, 20 * time.Second, forEachValues(archiveCost), "10,000 writes a second, with and without an archive"},
	{"check", "backups", 3, time.Minute, forEachValues(checkCost), "10,000 reads and writes a second, while the copies are checked"},

	{"backup-5g", "long", 1, time.Second, largeBackup, "backing up, checking and restoring 5 GiB"},
	{"keys-10m", "long", 1, 10 * time.Second, forEachValues(tenMillionKeys), "the same with ten million keys"},
	{"etcd-10g", "long", 1, time.Second, etcdSize, "10 GiB in a history tree"},
	{"soak", "long", 1, 10 * time.Minute, forEachValues(soak), "a long full load"},
}

// choose finds benchmarks by their own names or their groups'.
func choose(names []string) (chosen []benchmark, err error) {
	for _, name := range names {
		before := len(chosen)
		for _, b := range catalog {
			if name == b.name || name == b.group {
				chosen = append(chosen, b)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("no benchmark or group is called %q; --help lists them", name)
		}
	}
	return chosen, nil
}

func describeCatalog() string {
	var text strings.Builder
	text.WriteString("Measure Heliograph and its peers. The groups and their benchmarks, with rounds and durations:\n\n")
	for _, b := range catalog {
		fmt.Fprintf(&text, "  %-8s %-13s %d × %-6s %s\n", b.group, b.name, b.rounds, b.duration, b.about)
	}
	return text.String()
}

package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// ReadKind is a kind of read.
type ReadKind int

// The kinds of read.
const (
	// Get reads single keys.
	Get ReadKind = iota
	// Lookup reads several things as of one moment, or a page of a history tree.
	Lookup
	// Scan is timed to its first page.
	Scan
	// Trees lists the trees.
	Trees
	readKinds
)

func (k ReadKind) String() string { return [readKinds]string{"get", "lookup", "scan", "trees"}[k] }

// Calls counts clients' reads, and the calls of etcd's protocol. A nil one counts nothing.
type Calls struct {
	reads, etcdCalls         *prometheus.CounterVec
	readSeconds, etcdSeconds *prometheus.HistogramVec
	// byKind saves each read the search for its series.
	byKind [readKinds]struct {
		count   prometheus.Counter
		seconds prometheus.Observer
	}
}

func newCalls() *Calls {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: latency}, []string{label})
	}
	c := &Calls{
		reads:       counter("reads_total", "Reads that were asked of this node.", "kind"),
		readSeconds: histogram("read_duration_seconds", "Time to answer a request for reads, or to find a scan's first page.", "kind"),
		etcdCalls:   counter("etcd_calls_total", "Calls in etcd's protocol that have ended, by gRPC's code.", "method", "code"),
		etcdSeconds: histogram("etcd_call_duration_seconds", "Time to answer a call in etcd's protocol that is no stream.", "method"),
	}
	for kind := range readKinds {
		c.byKind[kind].count, c.byKind[kind].seconds = c.reads.WithLabelValues(kind.String()), c.readSeconds.WithLabelValues(kind.String())
	}
	return c
}

func (c *Calls) collectors() []prometheus.Collector {
	return []prometheus.Collector{c.reads, c.readSeconds, c.etcdCalls, c.etcdSeconds}
}

// Read records a request for some reads.
func (c *Calls) Read(kind ReadKind, reads int, took time.Duration) {
	if c != nil {
		c.byKind[kind].count.Add(float64(reads))
		c.byKind[kind].seconds.Observe(took.Seconds())
	}
}

// EtcdCall records the end of a call. Neither word may be a client's own.
func (c *Calls) EtcdCall(method, code string) { c.etcdCalls.WithLabelValues(method, code).Inc() }

// EtcdCallTook records the duration of one that is no stream.
func (c *Calls) EtcdCallTook(method string, took time.Duration) {
	c.etcdSeconds.WithLabelValues(method).Observe(took.Seconds())
}

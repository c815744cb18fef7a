// Package metrics is a node's Prometheus metrics. It is not for import.
//
// Gauges are read from the monitor's latest report at each scrape, so they agree
// with the status, and a member that leaves takes its series with it.
package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heliograph-kv/heliograph/actors/election"
	"github.com/heliograph-kv/heliograph/messages"
)

const prefix = "heliograph_"

// latency is the buckets of a duration, from 0.1 ms to 6.5 s.
var latency = prometheus.ExponentialBuckets(0.0001, 2, 17)

// Node is what is asked at each scrape.
type Node interface {
	Disk() Disk
	// ExpiryLateness is how long the most overdue key has been due.
	ExpiryLateness() time.Duration
	// OwnLinkReport returns nil unless the node is primary.
	OwnLinkReport() *messages.LinkReport
	// LastBackup is zero, and LatestCheck nil, if the node knows of none.
	LastBackup() time.Time
	LatestCheck() *messages.StoredCheck
	// FileWarnings has one for each file of secrets, tokens or certificates that failed to reload.
	FileWarnings() []string
}

// Disk is a node's use of its disk.
type Disk struct {
	// The state is the sum of the other three.
	StateBytes, LiveBytes, ReclaimableBytes, PinnedBytes uint64
	// Writes are refused when the free space is below the reserve.
	FreeBytes, ReserveBytes uint64
}

// Metrics is a prometheus.Collector.
type Metrics struct {
	Calls *Calls

	report  atomic.Pointer[messages.Report]
	node    atomic.Pointer[Node]
	history electionHistory

	elections, writes                      prometheus.Counter
	snapshots                              *prometheus.CounterVec
	writeSeconds, syncSeconds, batchWrites prometheus.Histogram

	described                                                  []*prometheus.Desc
	role, health, term, level, ready, gateOpen, pace, warnings *prometheus.Desc
	logBytes, stateBytes, freeBytes, reserveBytes              *prometheus.Desc
	reclaimableBytes, pinnedBytes, expiryLateness              *prometheus.Desc
	memberState, memberAlert, lagWrites, lagSeconds            *prometheus.Desc
	seeding                                                    *prometheus.Desc
	links                                                      linkSeries
	linkedSites                                                linkedSiteSeries
	upkeep                                                     upkeepSeries
}

// New returns metrics that have yet to be registered.
func New() *Metrics {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: prefix + name, Help: help}
	}
	m := &Metrics{
		Calls:        newCalls(),
		elections:    prometheus.NewCounter(counter("elections_total", "Primaries that this node has seen take office.")),
		writes:       prometheus.NewCounter(counter("writes_total", "Writes answered through this node.")),
		snapshots:    prometheus.NewCounterVec(counter("snapshots_total", "Snapshots that were sent, were installed, or failed."), []string{"outcome"}),
		writeSeconds: histogram("write_duration_seconds", "Time from this node's taking a batch of writes to its acknowledgement.", latency),
		syncSeconds:  histogram("sync_duration_seconds", "Time to write and sync the log.", latency),
		batchWrites:  histogram("batch_writes", "Writes in each acknowledged batch.", prometheus.ExponentialBuckets(1, 2, 13)),
	}
	for _, outcome := range []string{"sent", "installed", "failed"} {
		m.snapshots.WithLabelValues(outcome)
	}
	m.role = m.describe("role", "1 for this node's role.", "role")
	m.health = m.describe("health", "1 for the site's health, as this node sees it.", "health")
	m.term = m.describe("term", "The election term.")
	m.level = m.describe("level", "The site's level; absent until this node is a member.")
	m.ready = m.describe("ready", "1 while this node is caught up and in touch with a primary.")
	m.gateOpen = m.describe("gate_open", "1 while this primary counts the witness toward commits.")
	m.pace = m.describe("write_limit_bytes_per_second", "The rate to which this primary slows writes for a member to catch up; 0 for none.")
	m.warnings = m.describe("warnings", "Warnings in this node's status.")
	m.logBytes = m.describe("log_bytes", "Size of the log on disk.")
	m.stateBytes = m.describe("state_bytes", "Size of the state on disk.")
	m.reclaimableBytes = m.describe("state_reclaimable_bytes", "The part of the state that is dead, as of the last quiet moment.")
	m.pinnedBytes = m.describe("state_pinned_bytes", "The part of the state that only open scans and backups still need.")
	m.freeBytes = m.describe("disk_free_bytes", "Free space on the data directory's disk.")
	m.reserveBytes = m.describe("disk_reserve_bytes", "The free space below which writes are refused.")
	m.expiryLateness = m.describe("expiry_lateness_seconds", "How long the most overdue key has been due to expire; 0 if none is.")
	m.memberState = m.describe("member_state", "1 for a member's state.", "member", "state")
	m.memberAlert = m.describe("member_alert", "1 for a member's lag alert.", "member", "alert")
	m.lagWrites = m.describe("member_lag_writes", "Writes that a member lacks; absent if unknown.", "member")
	m.lagSeconds = m.describe("member_lag_seconds", "Age of the oldest write that a member lacks, or how long its last took; absent if unknown.", "member")
	m.seeding = m.describe("member_seeding_ratio", "Estimated share of a member's snapshot that has been sent; absent if none travels.", "member")
	m.links, m.linkedSites, m.upkeep = m.describeLinks(), m.describeLinkedSites(), m.describeUpkeep()
	return m
}

// describe declares a series that is read at each scrape.
func (m *Metrics) describe(name, help string, labels ...string) *prometheus.Desc {
	m.described = append(m.described, prometheus.NewDesc(prefix+name, help, labels, nil))
	return m.described[len(m.described)-1]
}

// Observe implements actors.Observer.
func (m *Metrics) Observe(report *messages.Report) {
	m.report.Store(report)
	if m.history.observe(time.Now(), report) {
		m.elections.Inc()
	}
}

// Watch says where the figures for the disk and the links come from.
func (m *Metrics) Watch(node Node) { m.node.Store(&node) }

// Wrote records an acknowledged batch.
func (m *Metrics) Wrote(writes int, took time.Duration) {
	m.writes.Add(float64(writes))
	m.batchWrites.Observe(float64(writes))
	m.writeSeconds.Observe(took.Seconds())
}

// Synced records a write to the log.
func (m *Metrics) Synced(took time.Duration) { m.syncSeconds.Observe(took.Seconds()) }

// Snapshot records a snapshot that was "sent", "installed" or "failed".
func (m *Metrics) Snapshot(outcome string) { m.snapshots.WithLabelValues(outcome).Inc() }

func (m *Metrics) collectors() []prometheus.Collector {
	return append(m.Calls.collectors(), m.elections, m.writes, m.snapshots, m.writeSeconds, m.syncSeconds, m.batchWrites)
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.collectors() {
		c.Describe(out)
	}
	for _, desc := range m.described {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, c := range m.collectors() {
		c.Collect(out)
	}
	report, s := m.report.Load(), scrape(out)
	oneOf(s, m.role, messages.Role_name, report.GetRole())
	oneOf(s, m.health, messages.Health_name, report.GetHealth())
	s.gauge(m.term, float64(report.GetTerm()))
	if level := report.GetLevel(); level != 0 {
		s.gauge(m.level, float64(level))
	}
	s.flag(m.ready, report.GetReady())
	s.flag(m.gateOpen, report.GetGateOpen())
	s.gauge(m.pace, float64(report.GetBytesPerSecond()))
	warnings := len(report.GetWarnings())
	s.gauge(m.logBytes, float64(report.GetLogBytes()))
	if node := m.node.Load(); node != nil {
		s.gauge(m.expiryLateness, (*node).ExpiryLateness().Seconds())
		disk := (*node).Disk()
		s.gauge(m.stateBytes, float64(disk.StateBytes))
		s.gauge(m.reclaimableBytes, float64(disk.ReclaimableBytes))
		s.gauge(m.pinnedBytes, float64(disk.PinnedBytes))
		// Both are 0 for a disk that has not been measured; a full one still has a reserve.
		if disk.FreeBytes > 0 || disk.ReserveBytes > 0 {
			s.gauge(m.freeBytes, float64(disk.FreeBytes))
			s.gauge(m.reserveBytes, float64(disk.ReserveBytes))
		}
		links := (*node).OwnLinkReport()
		warnings += m.collectLinks(s, links.GetTrees())
		warnings += len(links.GetWarnings()) + len((*node).FileWarnings()) + m.upkeep.collect(s, *node, report)
	}
	s.gauge(m.warnings, float64(warnings))

	named := map[string]bool{}
	for _, row := range report.GetMembers() {
		name, standing := row.Member.Name, row.Standing
		if named[name] {
			name += "/" + election.FormatID(row.Member.Id)
		}
		named[name] = true
		oneOf(s, m.memberState, messages.MemberState_name, standing.State, name)
		oneOf(s, m.memberAlert, messages.Alert_name, standing.Alert, name)
		if standing.LagWrites != nil {
			s.gauge(m.lagWrites, float64(*standing.LagWrites), name)
		}
		if standing.LagMs != nil {
			s.gauge(m.lagSeconds, float64(*standing.LagMs)/1000, name)
		}
		if standing.Seeding != nil {
			s.gauge(m.seeding, float64(standing.Seeding.Percent)/100, name)
		}
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s.add(desc, prometheus.GaugeValue, value, labels)
}

func (s scrape) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	s.add(desc, prometheus.CounterValue, float64(value), labels)
}

func (s scrape) add(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) {
	metric, err := prometheus.NewConstMetric(desc, kind, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s <- metric
}

func (s scrape) flag(desc *prometheus.Desc, set bool, labels ...string) {
	if set {
		s.gauge(desc, 1, labels...)
	} else {
		s.gauge(desc, 0, labels...)
	}
}

// oneOf reports a series for each value of an enum, with 1 for the current one.
func oneOf[Enum interface {
	~int32
	String() string
}](s scrape, desc *prometheus.Desc, values map[int32]string, current Enum, labels ...string) {
	for value := range values {
		s.flag(desc, Enum(value) == current, append(labels, messages.Word(Enum(value)))...)
	}
}

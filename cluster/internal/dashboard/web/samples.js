// Turns each status and scrape into a sample for the charts. The node keeps no
// history, so this begins when the page opens.

const keptMs = 5 * 60_000;
// After a longer silence, a rate would be a guess.
const maxGapMs = 5000;

let samples = [];
let before = null;

// A histogram's cumulative buckets, as [upper bound in ms, count].
function buckets(metrics, name) {
  const lines = metrics.matchAll(new RegExp(`^heliograph_${name}_bucket\\{le="(.+)"\\} (\\S+)$`, "gm"));
  return Array.from(lines, ([, bound, count]) => [bound === "+Inf" ? Infinity : bound * 1000, Number(count)]);
}

// A quantile of what was observed between two scrapes, or null if nothing was.
function quantile(q, now, earlier) {
  if (now.length !== earlier.length) return null;
  const added = now.map(([bound, count], i) => [bound, count - earlier[i][1]]);
  const rank = q * (added.at(-1)?.[1] ?? 0);
  // A restart shows as counts that fell.
  if (rank <= 0 || added.some(([, count]) => count < 0)) return null;
  const i = added.findIndex(([, count]) => count >= rank);
  const [[low, below], [high, through]] = [added[i - 1] ?? [0, 0], added[i]];
  return high === Infinity ? low : low + ((high - low) * (rank - below)) / (through - below);
}

function worstLag(rows) {
  const known = rows.filter((row) => row.lag_ms != null);
  return known.length > 0 ? known.reduce((worst, row) => Math.max(worst, row.lag_writes === 0 ? 0 : row.lag_ms), 0) : null;
}

// Returns the samples so far, oldest first. A figure that is not known is null or missing.
export function record(status, metrics) {
  const now = {
    at: Date.now(),
    node: status.name,
    // The count is the primary's.
    writes: status.primary ? status.writes : NaN,
    write: buckets(metrics, "write_duration_seconds"),
    sync: buckets(metrics, "sync_duration_seconds"),
  };
  const sample = { at: now.at, term: status.term };
  // Behind a load balancer, two answers may be from two nodes.
  if (before?.node === now.node && now.at - before.at < maxGapMs) {
    Object.assign(sample, {
      writes: now.writes >= before.writes ? ((now.writes - before.writes) * 1000) / (now.at - before.at) : null,
      median: quantile(0.5, now.write, before.write),
      p99: quantile(0.99, now.write, before.write),
      sync: quantile(0.5, now.sync, before.sync),
      memberLag: worstLag(status.members.filter((m) => m.role !== "primary")),
      linkLag: worstLag(status.linked_sites),
    });
  }
  before = now;
  samples = [...samples.filter(({ at }) => at > now.at - keptMs), sample];
  return samples;
}

// Keeps a part of the page fresh, without ever asking the node much.

// What is always slow is asked for less often, so that the page takes at most this share of the node's time.
const share = 0.1;

// Returns two functions. ifDue runs load unless it ran lately; now runs it at once, and outdates any
// earlier run. load is given a function that says whether its run is still the latest, and
// returns whether it was answered.
export function refresher(everyMs, load) {
  let dueAt = 0;
  let runs = 0;
  // One slow answer has most likely waited for a failover.
  let tookBeforeMs = 0;
  async function now() {
    const [run, began] = [++runs, Date.now()];
    dueAt = Infinity;
    const tookMs = (await load(() => run === runs).catch(reportError)) ? Date.now() - began : 0;
    if (run !== runs) return;
    dueAt = began + Math.max(everyMs, Math.min(tookMs, tookBeforeMs) / share);
    tookBeforeMs = tookMs;
  }
  return { now, ifDue: () => Date.now() >= dueAt && now() };
}

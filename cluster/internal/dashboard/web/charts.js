// The charts of writes, latency and lag.

import { byId, html, render, svg } from "./dom.js";
import { count, duration } from "./format.js";

const leastSpanMs = 30_000;
// The plot's own units; the style sheet stretches it.
const side = 1000;

// The next of 1, 2, 5, 10, 20… so that the scale seldom moves.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

// Unbroken stretches of samples that have the figure.
function stretches(samples, field) {
  const all = [[]];
  for (const sample of samples) {
    if (sample[field] == null) all.push([]);
    else all.at(-1).push(sample);
  }
  return all.filter((stretch) => stretch.length > 0);
}

function chart(id, samples, { title, note, format, series }) {
  const last = samples.at(-1);
  const spanMs = Math.max(leastSpanMs, last.at - samples[0].at);
  const fields = Object.keys(series);
  const top = ceiling(Math.max(1, ...samples.flatMap((sample) => fields.map((field) => sample[field] ?? 0))));
  const x = (sample) => Math.round(side - (side * (last.at - sample.at)) / spanMs);

  const paths = (field, i) => stretches(samples, field).flatMap((stretch) => {
    const line = `M${stretch.map((sample) => `${x(sample)},${Math.round(side - (side * sample[field]) / top)}`).join("L")}h0`;
    return [
      i === 0 && svg("path", { class: "area series-0", d: `${line}V${side}H${x(stretch[0])}Z` }),
      svg("path", { class: `line series-${i}`, d: line }),
    ];
  });
  const elections = samples.filter((sample, i) => i > 0 && sample.term !== samples[i - 1].term);

  render(byId(id),
    html("h2", {}, title, html("span", { class: "quiet" }, note)),
    html("dl", { class: "figures" }, fields.map((field, i) =>
      html("div", { class: `series-${i}` }, html("dt", {}, series[field]), html("dd", {}, format(last[field]))))),
    html("p", { class: "axis" }, html("span", {}, format(top)), elections.length > 0 && html("span", { class: "election" }, "election")),
    svg("svg", { viewBox: `0 0 ${side} ${side}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title}, at most ${format(top)}` },
      svg("path", { class: "grid", d: `M0,0H${side}M0,${side / 2}H${side}M0,${side}H${side}` }),
      svg("path", { class: "election", d: elections.map((sample) => `M${x(sample)},0V${side}`).join("") }),
      // The first series is drawn last, to lie on top.
      fields.map(paths).reverse().flat()),
    html("p", { class: "axis" }, html("span", {}, `${duration(Math.round(spanMs / 1000) * 1000)} ago`), html("span", {}, "now")));
}

export function showCharts(samples, status) {
  chart("writes", samples, {
    title: "Writes", note: "in the whole site", format: count,
    series: { writes: "each second" },
  });
  chart("latency", samples, {
    title: "Latency", note: `through ${status.name}`, format: duration,
    series: { median: "median write", p99: "99th percentile", sync: "disk sync" },
  });
  chart("lag", samples, {
    title: "Lag", note: "of the furthest behind", format: duration,
    series: { memberLag: "member", ...(status.linked_sites.length > 0 && { linkLag: "link" }) },
  });
}

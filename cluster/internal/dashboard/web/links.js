// The table of what each link does for each tree.

import { badge, byId, html, render, table } from "./dom.js";
import { lag, plural, size, unknown } from "./format.js";

const maxRows = 50;

// From the worst state to the best.
export const linkTones = { blocked: "bad", connecting: "warn", seeding: "warn", streaming: "good", local: "good" };

export function worstFirst(rows) {
  const rank = (row) => Object.keys(linkTones).indexOf(row.state);
  return rows.toSorted((a, b) => rank(a) - rank(b));
}

function compression({ raw_bytes, wire_bytes }) {
  if (!wire_bytes) return unknown;
  return [html("b", {}, `${(raw_bytes / wire_bytes).toFixed(1)}×`), html("span", { class: "quiet" }, ` · ${size(raw_bytes)} sent as ${size(wire_bytes)}`)];
}

const columns = {
  Site: (row) => html("b", {}, row.site),
  Tree: (row) => [row.tree || unknown, Boolean(row.writer) && html("p", { class: "quiet" }, `only ${row.writer} writes`)],
  State: (row) => [badge(linkTones[row.state], row.state), row.reason !== "" && html("p", { class: "quiet" }, row.reason)],
  Lag: lag,
  "Wire version": (row) => row.wire_version || unknown,
  Dictionary: (row) => row.dictionary || (row.wire_version ? "none" : unknown),
  Compression: compression,
};

export function showLinks({ links }) {
  byId("links-panel").hidden = links.length === 0;
  render(byId("links"),
    table(columns, worstFirst(links).slice(0, maxRows)),
    links.length > maxRows && html("p", { class: "quiet" }, `And ${plural(links.length - maxRows, "more row")}, in no worse a state.`));
}

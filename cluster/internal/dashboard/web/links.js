// What each link does, in all and for the trees that stand worst.

import { badge, byId, html, render, table } from "./dom.js";
import { count, lag, plural, size, unknown } from "./format.js";

export const linkTones = { blocked: "bad", connecting: "warn", seeding: "warn", streaming: "good" };

export const treesOf = (site) => Object.keys(linkTones).reduce((sum, state) => sum + (site.trees[state] ?? 0), 0);

// A site has no lag only if its primary gave no report.
export const siteLag = (site) => (site.lag_writes == null ? "lag not known" : lag(site));

function compression({ raw_bytes, wire_bytes }) {
  if (!wire_bytes) return unknown;
  return [html("b", {}, `${(raw_bytes / wire_bytes).toFixed(1)}×`), html("span", { class: "quiet" }, ` · ${size(raw_bytes)} sent as ${size(wire_bytes)}`)];
}

const columns = {
  Tree: (row) => [row.tree, Boolean(row.writer) && html("p", { class: "quiet" }, `only ${row.writer} writes`)],
  State: (row) => [badge(linkTones[row.state], row.state), row.reason !== "" && html("p", { class: "quiet" }, row.reason)],
  Lag: lag,
  "Wire version": (row) => row.wire_version || unknown,
  Dictionary: (row) => row.dictionary || (row.wire_version ? "none" : unknown),
  Compression: compression,
};

function siteSection(site) {
  const states = Object.keys(linkTones).filter((state) => site.trees[state]).map((state) => `${plural(site.trees[state], "tree")} ${state}`);
  const facts = [
    ...states,
    siteLag(site),
    site.trees.local && `${plural(site.trees.local, "history tree")} not shipped`,
    site.conflicts && plural(site.conflicts, "conflict"),
    site.waiting_tombstones && `${plural(site.waiting_tombstones, "tombstone")} kept for it`,
  ];
  return html("section", {},
    html("h3", {}, site.site, " ", badge(linkTones[site.state], site.state)),
    html("p", {}, facts.filter(Boolean).join(" · ")),
    site.worst.length === 0 ? html("p", { class: "quiet" }, site.reason) : table(columns, site.worst),
    treesOf(site) > site.worst.length && html("p", { class: "quiet" }, `And ${count(treesOf(site) - site.worst.length)} more, in no worse a state.`));
}

export function showLinks({ linked_sites }) {
  byId("links-panel").hidden = linked_sites.length === 0;
  render(byId("links"), linked_sites.map(siteSection));
}

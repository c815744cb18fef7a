// The latest keys that this site and another wrote without seeing each other's write.

import { callJSON } from "./api.js";
import { byId, html, render, table } from "./dom.js";
import { readable, unknown } from "./format.js";

const maxRows = 20;
const previewCharacters = 200;
// Old ones go by themselves, which no count shows.
const refreshMs = 30_000;

const excerpt = (text, base64) => html("bdi", {}, readable(text, base64).slice(0, previewCharacters));

const write = ({ site, time, deleted }) => [html("b", {}, site), deleted ? " deleted it" : " put it", html("p", { class: "quiet" }, new Date(time).toLocaleString())];

const columns = {
  Tree: (row) => row.tree,
  Key: (row) => excerpt(row.key, row.key_base64),
  Won: (row) => write(row.won),
  Lost: (row) => write(row.lost),
  "Lost value": ({ lost }) => ((lost.value ?? lost.value_base64) == null ? unknown : excerpt(lost.value, lost.value_base64)),
};

let asked = { total: null, at: 0 };
let busy = false;

export async function showConflicts({ linked_sites, primary, role }) {
  const total = linked_sites.reduce((sum, site) => sum + site.conflicts, 0);
  const holdsData = role !== "witness" && role !== "standby";
  if (busy || !holdsData || !primary || (total === asked.total && Date.now() - asked.at < refreshMs)) return;
  busy = true;
  try {
    const { conflicts } = await callJSON(`v1/conflicts?limit=${maxRows}`);
    asked = { total, at: Date.now() };
    byId("conflicts-panel").hidden = conflicts.length === 0;
    render(byId("conflicts"), table(columns, conflicts));
  } catch {
    // The verdict says why the node cannot answer, and the next status asks again.
  } finally {
    busy = false;
  }
}

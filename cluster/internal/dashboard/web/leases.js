// The site's leases, with the keys and locks that end with each.

import { callJSON } from "./api.js";
import { byId, html, render, table } from "./dom.js";
import { clock, count, readable } from "./format.js";
import { refresher } from "./refresh.js";

const pageLeases = 10;
const previewCharacters = 200;
const verbs = { key: "key", lock: "holds the lock", wait: "waits for the lock" };

let hasPrimary = false;
// The id before each page up to this one.
let starts = [""];
let nextStart = null;

function hold({ kind, tree, key, key_base64, holder, waiters }) {
  return html("p", {}, `${verbs[kind]} `, html("bdi", {}, `${tree}/${readable(key, key_base64).slice(0, previewCharacters)}`),
    Boolean(holder) && [" as ", html("b", {}, readable(holder))],
    Boolean(waiters) && html("span", { class: "quiet" }, ` · ${count(waiters)} waiting`));
}

const columns = {
  Lease: ({ id }) => html("code", {}, id),
  "Time left": ({ remaining, ttl }) => `${remaining.replace(/\.\d+s$/, "s")} of ${ttl}`,
  Keys: ({ keys }) => count(keys),
  Holds: ({ holds }) => holds.map(hold),
};

const listing = refresher(2000, async (isLatest) => {
  // One more than a page shows whether there is a next.
  const { leases, error } = await callJSON(`v1/leases?limit=${pageLeases + 1}&start_after=${starts.at(-1)}&stale=${!hasPrimary}`).catch((error) => ({ leases: [], error }));
  if (!isLatest()) return false;
  nextStart = leases.length > pageLeases && leases[pageLeases - 1].id;
  if (!error) byId("leases-panel").hidden = leases.length === 0 && starts.length === 1;
  render(byId("leases"), leases.length > 0 && table(columns, leases.slice(0, pageLeases)));
  byId("leases-note").textContent = error ? `The leases could not be listed: ${error.message}` : `Page ${count(starts.length)}, as of ${clock(Date.now())}`;
  byId("leases-previous").ariaDisabled = starts.length === 1;
  byId("leases-next").ariaDisabled = !nextStart;
  return !error;
});

export function showLeases({ primary, role, level }) {
  hasPrimary = primary !== "";
  if (level > 1 && role !== "witness" && role !== "standby") listing.ifDue();
}

function turnTo(pages) {
  [starts, nextStart] = [pages, null];
  listing.now();
}

byId("leases-previous").addEventListener("click", () => starts.length > 1 && turnTo(starts.slice(0, -1)));
byId("leases-next").addEventListener("click", () => nextStart && turnTo([...starts, nextStart]));

// The browser of trees and keys. It only reads. The address holds what it shows, so a reload keeps that.

import { callJSON, utf8 } from "./api.js";
import { byId } from "./dom.js";
import { showEntries } from "./entry.js";
import { bytesOf, clock, count, hex } from "./format.js";
import { refresher } from "./refresh.js";
import { onChoice, showTrees } from "./trees.js";

const pageEntries = 20;
const collections = { lww: "keys", counter: "counters", set: "sets", register: "registers", history: "history" };

let trees = [];
let hasPrimary = false;

// What is shown. The prefix is as it was typed. starts has the key before each page up to this one, as bytes.
let view = viewInAddress();
let nextStart = null;
let shownNote = "";

function viewInAddress() {
  const asked = new URLSearchParams(location.hash.slice(1));
  return { tree: asked.get("tree") ?? "", prefix: asked.get("prefix") ?? "", revision: asked.get("revision") ?? "", starts: [""] };
}

const percentEncoded = (bytes) => bytes.replace(/[^]/g, (byte) => `%${hex(byte)}`);

const chosenTree = () => trees.find(({ name }) => name === view.tree);

// Listing the trees costs the node more than its status does.
const treeList = refresher(3000, async () => {
  const before = chosenTree();
  try {
    ({ trees } = await callJSON(`v1/trees?stale=${!hasPrimary}`));
  } catch (error) {
    byId("trees-note").textContent = `The trees could not be listed: ${error.message}`;
    return false;
  }
  byId("trees-note").textContent = trees.length > 0 ? "" : "Nothing is stored yet. Try: heliograph put users ada hello";
  if (view.tree === "" && trees.length > 0) go({ tree: trees[0].name });
  else if (before?.mode !== chosenTree()?.mode) go({});
  else showTrees(trees, view.tree);
  if (trees.length > 0 && !chosenTree()) byId("trees-note").textContent = `There is no tree ${view.tree}.`;
  return true;
});

async function readPage({ name, mode }, { prefix, revision, starts }) {
  const stale = `stale=${!hasPrimary}`;
  const query = `limit=${pageEntries}&prefix=${percentEncoded(bytesOf(prefix))}&start_after=${percentEncoded(starts.at(-1))}&${stale}`;
  const notes = [hasPrimary ? "" : ", from this node's own copy"];
  if (mode === "history") {
    const { first, latest } = await callJSON(`v1/trees/${name}/revisions?${stale}`);
    revision ||= latest;
    notes.push(`, at revision ${revision} of ${first} to ${latest}`);
  }
  const page = await callJSON(`v1/trees/${name}/${collections[mode]}?${query}${mode === "history" ? `&revision=${encodeURIComponent(revision)}` : ""}`);
  return { ...page, note: `${page.entries.length > 0 ? `Page ${count(starts.length)}` : "No keys"}, as of ${clock(Date.now())}${notes.join("")}` };
}

function showPage({ entries, next, next_base64, note }) {
  nextStart = next_base64 ? atob(next_base64) : next && utf8(next);
  showEntries(view.tree, entries);
  shownNote = note;
  byId("page-note").textContent = note || "Loading…";
  byId("previous").ariaDisabled = view.starts.length === 1;
  byId("next").ariaDisabled = !nextStart;
}

const listing = refresher(1000, async (isLatest) => {
  if (!chosenTree()) return false;
  const page = await readPage(chosenTree(), view).catch((error) => ({ error }));
  if (!isLatest()) return false;
  // The rows of this view stay, with their time.
  if (page.error) byId("page-note").textContent = `${shownNote && `${shownNote}. `}The keys could not be read: ${page.error.message}`;
  else showPage(page);
  return !page.error;
});

function go(change) {
  view = { ...view, ...change };
  const { starts, ...kept } = view;
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(kept).filter(([, value]) => value !== ""))}`);
  byId("prefix").value = view.prefix;
  byId("revision").value = view.revision;
  byId("revision").hidden = chosenTree()?.mode !== "history";
  byId("listing").hidden = !chosenTree();
  showTrees(trees, view.tree);
  showPage({ entries: [], note: "" });
  listing.now();
}

export function showData(status) {
  hasPrimary = status.primary !== "";
  if (status.role === "witness" || status.role === "standby") {
    byId("trees-note").textContent = `${status.name} is a witness, and holds no data. Open a data node's dashboard to browse it.`;
    return;
  }
  treeList.ifDue();
  listing.ifDue();
}

onChoice((tree) => {
  byId("trees-note").textContent = "";
  go({ tree, prefix: "", revision: "", starts: [""] });
});

addEventListener("hashchange", () => go(viewInAddress()));

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ prefix: byId("prefix").value, revision: byId("revision").value.trim(), starts: [""] });
});

byId("previous").addEventListener("click", () => view.starts.length > 1 && go({ starts: view.starts.slice(0, -1) }));
byId("next").addEventListener("click", () => nextStart && go({ starts: [...view.starts, nextStart] }));

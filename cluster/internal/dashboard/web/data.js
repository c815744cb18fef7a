// The browser of trees and keys. It only reads.

import { callJSON, utf8 } from "./api.js";
import { byId, html, render } from "./dom.js";
import { entryRow } from "./entry.js";
import { hex, plural, size } from "./format.js";

const pageEntries = 20;
// Listing the trees costs the node more than its status does.
const treesEveryMs = 5000;
const collections = { lww: "keys", counter: "counters", set: "sets", register: "registers", history: "history" };

let trees = [];
let treesDueAt = 0;
let hasPrimary = false;

// What is shown. Keys are strings of bytes; starts has the key before each page up to this one.
let view = { tree: null, prefix: "", starts: [""] };
let nextStart = null;

const percentEncoded = (bytes) => bytes.replace(/[^]/g, (byte) => `%${hex(byte)}`);

function showTrees() {
  render(byId("trees"), trees.map(({ name, mode, keys, bytes, approximate }) =>
    html("button", { value: name, "aria-current": name === view.tree?.name },
      html("b", {}, name),
      html("span", { class: "quiet" }, `${mode} · ${approximate ? "about " : ""}${plural(keys, mode === "set" ? "member" : "key")} · ${size(bytes)}`))));
  byId("listing").hidden = !view.tree;
}

async function loadTrees() {
  treesDueAt = Infinity;
  try {
    ({ trees } = await callJSON("v1/trees"));
    byId("trees-note").textContent = trees.length > 0 ? "" : "Nothing is stored yet. Try: heliograph put users ada hello";
    if (!trees.some(({ name, mode }) => name === view.tree?.name && mode === view.tree.mode)) choose(trees[0]);
    showTrees();
  } catch (error) {
    byId("trees-note").textContent = `The trees could not be listed: ${error.message}`;
  }
  treesDueAt = Date.now() + (trees.length > 0 ? treesEveryMs : 0);
}

function choose(tree) {
  byId("prefix").value = "";
  go({ tree, prefix: "", starts: [""] });
  showTrees();
}

async function go(change) {
  const { tree, prefix, starts } = (view = { ...view, ...change });
  if (!tree) return;
  const asked = view;
  nextStart = null;
  const query = `limit=${pageEntries}&prefix=${percentEncoded(prefix)}&start_after=${percentEncoded(starts.at(-1))}&stale=${!hasPrimary}`;
  const source = hasPrimary ? "" : ", from this node's own copy";
  const page = await callJSON(`v1/trees/${tree.name}/${collections[tree.mode]}?${query}`).catch((error) => ({ entries: [], error }));
  if (view !== asked) return;

  nextStart = page.next_base64 ? atob(page.next_base64) : page.next && utf8(page.next);
  byId("entries").replaceChildren(...page.entries.map(entryRow));
  byId("page-note").textContent = page.error?.message ?? (page.entries.length > 0 ? `Page ${starts.length}${source}` : `No keys${source}`);
  byId("previous").ariaDisabled = starts.length === 1;
  byId("next").ariaDisabled = !nextStart;
}

export function showData(status) {
  hasPrimary = status.primary !== "";
  if (status.role === "witness" || status.role === "standby") {
    byId("trees-note").textContent = `${status.name} is a witness, and holds no data. Open a data node's dashboard to browse it.`;
  } else if (Date.now() >= treesDueAt) {
    loadTrees();
  }
}

byId("trees").addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button) choose(trees.find(({ name }) => name === button.value));
});

byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  go({ prefix: utf8(byId("prefix").value), starts: [""] });
});

byId("previous").addEventListener("click", () => view.starts.length > 1 && go({ starts: view.starts.slice(0, -1) }));
byId("next").addEventListener("click", () => nextStart && go({ starts: [...view.starts, nextStart] }));

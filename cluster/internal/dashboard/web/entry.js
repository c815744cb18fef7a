// A page of keys of any mode. Each is a row that opens to show its whole value.

import { byId, html, render } from "./dom.js";
import { count, plural, readable } from "./format.js";

const previewCharacters = 200;
const itemsAtOnce = 1000;
// A lock's value is a token, and then its holder's name if it has a lease.
const lockValue = /^[A-Z2-7]{26}(?:[A-Z2-7]{13})?(?: (.*))?$/s;

let shown = { tree: "", entries: [] };
// The rows that are open, by key. Each has the first of its items to show, and the text that they must have.
let opened = new Map();

const keyOf = (entry) => readable(entry.key, entry.key_base64);
const readableItem = (item) => readable(item, item.value_base64);

function lockOf({ value, lease, expires }) {
  const [isLock, holder] = ((lease || expires) && lockValue.exec(value)) || [];
  return isLock && `a lock${holder ? `, held by ${readable(holder)}` : ""}`;
}

function facts(entry, items) {
  return [
    entry.members && plural(items.length, "member"),
    entry.values && plural(items.length, "value"),
    lockOf(entry),
    entry.revision ? `revision ${entry.revision}, made at ${entry.created}, ${plural(entry.writes, "write")}` : entry.version && `version ${entry.version}`,
    entry.expires && `expires ${new Date(entry.expires).toLocaleString()}`,
    entry.lease && `ends with lease ${entry.lease}`,
    (entry.key_base64 || entry.value_base64 || items?.some((item) => item.value_base64)) && "not UTF-8, so bytes are shown as \\xNN",
  ].filter(Boolean).join(" · ");
}

function body(values, { first, filter }) {
  const matches = values.filter((value) => value.includes(filter));
  const last = Math.min(matches.length, first + itemsAtOnce);
  return [
    html("div", { class: "values", tabindex: 0 }, matches.slice(first, last).map((value) => html("pre", {}, value))),
    values.length > itemsAtOnce && html("div", { class: "pager" },
      html("input", { type: "search", value: filter, placeholder: "Members that have…", "aria-label": "Filter the members" }),
      html("p", { class: "quiet" }, `${count(Math.min(first + 1, last))} to ${count(last)} of ${count(matches.length)}`),
      html("button", { value: -itemsAtOnce, "aria-disabled": first === 0 }, "Earlier"),
      html("button", { value: itemsAtOnce, "aria-disabled": last === matches.length }, "Later")),
  ];
}

function row(entry) {
  const items = entry.members ?? entry.values;
  const key = keyOf(entry);
  const state = opened.get(key);
  const values = (state ? items : items?.slice(0, previewCharacters))?.map(readableItem) ?? [readable(entry.value, entry.value_base64)];
  return html("details", { open: Boolean(state) && "", "data-key": key },
    html("summary", {},
      html("bdi", { class: "key" }, key),
      html("bdi", { class: "preview quiet" }, lockOf(entry) || values.slice(0, previewCharacters).join(", ").slice(0, previewCharacters))),
    state && [...body(values, state), html("p", { class: "quiet" }, facts(entry, items))]);
}

const show = () => render(byId("entries"), shown.entries.map(row));

export function showEntries(tree, entries) {
  const keys = new Set(tree === shown.tree ? entries.map(keyOf) : []);
  opened = new Map([...opened].filter(([key]) => keys.has(key)));
  shown = { tree, entries };
  show();
}

const keyAround = (element) => element.closest("details")?.dataset.key;

byId("entries").addEventListener("click", (event) => {
  const key = keyAround(event.target);
  if (event.target.closest("summary")) {
    // A refresh would undo the browser's own opening of the row.
    event.preventDefault();
    if (!opened.delete(key)) opened.set(key, { first: 0, filter: "" });
  } else if (event.target.matches("button:not([aria-disabled])")) {
    opened.get(key).first += Number(event.target.value);
  }
  show();
});

byId("entries").addEventListener("input", ({ target }) => {
  opened.set(keyAround(target), { first: 0, filter: target.value });
  show();
});

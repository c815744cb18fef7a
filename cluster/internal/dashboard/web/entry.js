// One key of any mode, as a row that opens to show its whole value.

import { html } from "./dom.js";
import { plural, readable } from "./format.js";

const previewCharacters = 200;
const maxMembers = 1000;

const readableItem = (item) => readable(item, item.value_base64);

export function entryRow(entry) {
  const items = entry.members ?? entry.values;
  const key = readable(entry.key, entry.key_base64);
  const values = items?.slice(0, maxMembers).map(readableItem) ?? [readable(entry.value, entry.value_base64)];
  const facts = [
    entry.members && plural(items.length, "member"),
    entry.values && plural(items.length, "value"),
    items?.length > maxMembers && `the first ${maxMembers} are shown`,
    entry.revision ? `revision ${entry.revision}, made at ${entry.created}, ${plural(entry.writes, "write")}` : entry.version && `version ${entry.version}`,
    entry.expires && `expires ${new Date(entry.expires).toLocaleString()}`,
    (entry.key_base64 || entry.value_base64 || items?.some((item) => item.value_base64)) && "not UTF-8, so bytes are shown as \\xNN",
  ];
  return html("details", {},
    html("summary", {}, html("bdi", { class: "key" }, key), html("bdi", { class: "preview quiet" }, values.join(", ").slice(0, previewCharacters))),
    html("div", { class: "values", tabindex: 0 }, values.map((value) => html("pre", {}, value))),
    html("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")));
}

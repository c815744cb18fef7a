// The list of trees, with its filter. It is one stop for the Tab key, and the arrow keys move within it.

import { byId, html, render } from "./dom.js";
import { count, plural, size } from "./format.js";

const maxButtons = 100;

let trees = [];
let chosen = "";

const matching = () => trees.filter(({ name }) => name.toLowerCase().includes(byId("tree-filter").value.trim().toLowerCase()));

function button({ name, mode, keys, bytes, approximate }, isStop) {
  return html("button", { value: name, "aria-current": name === chosen, tabindex: isStop ? 0 : -1 },
    html("b", {}, name),
    html("span", { class: "quiet" }, `${mode} · ${approximate ? "about " : ""}${plural(keys, mode === "set" ? "member" : "key")} · ${size(bytes)}`));
}

function show() {
  const matches = matching();
  const at = matches.findIndex(({ name }) => name === chosen);
  // The chosen tree is always among those shown, with room to move on from it.
  const first = at < maxButtons - 1 ? 0 : at - maxButtons / 2;
  const shown = matches.slice(first, first + maxButtons);
  byId("chooser").hidden = trees.length === 0;
  render(byId("trees"), shown.map((tree, i) => button(tree, first + i === Math.max(at, 0))));
  byId("trees-count").textContent = shown.length < trees.length ? `${count(shown.length)} of ${plural(trees.length, "tree")}` : "";
}

export function showTrees(all, name) {
  const isNew = name !== chosen;
  [trees, chosen] = [all, name];
  show();
  const current = byId("trees").querySelector("[aria-current]");
  if (!isNew || !current) return;
  byId("trees").scrollTop = current.offsetTop - byId("trees").clientHeight / 2;
  if (byId("trees").contains(document.activeElement)) current.focus();
}

export function onChoice(choose) {
  byId("trees").addEventListener("click", ({ target }) => target.closest("button") && choose(target.closest("button").value));
  byId("trees").addEventListener("keydown", (event) => {
    const neighbour = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
    if (!neighbour) return;
    event.preventDefault();
    choose(neighbour.value);
  });
  byId("tree-filter").addEventListener("keydown", ({ key }) => key === "Enter" && matching().length > 0 && choose(matching()[0].name));
}

byId("tree-filter").addEventListener("input", show);

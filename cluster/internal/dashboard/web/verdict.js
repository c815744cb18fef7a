// The answer to "is my data safe right now?".

import { byId, html, render, svg } from "./dom.js";
import { clock, lag, plural } from "./format.js";

// A shape for each tone, for those who cannot tell the colours apart.
const icons = {
  good: "M7 12.5l3.5 3.5L17 8.5",
  warn: "M12 6.5v7M12 17.4v.1",
  bad: "M8 8l8 8M16 8l-8 8",
  plain: "M7.5 12h9",
};

function meaning(status) {
  const voters = status.members.filter((m) => ["primary", "mirror", "witness"].includes(m.role)).length;
  const copies = Math.floor(voters / 2) + 1;
  const spare = voters - copies;
  switch (status.health) {
    case "protected":
      return ["good", "Your data is safe",
        `Each acknowledged write is on at least ${copies} disks, and any ${spare === 1 ? "one node" : `${spare} nodes`} may fail now.`];
    case "degraded":
      return ["warn", "Safe, with less to spare", "Writes get all their copies, but one more failure could stop the site."];
    case "exposed":
      return ["bad", "Some writes are short of copies", "Losing a disk now could lose acknowledged writes."];
    case "single":
      return ["plain", "Your data rests on one node", "Each write is synced to its disk, but no other node can take over."];
    default:
      return ["bad", "Writes are stopped", `${status.name} can acknowledge nothing new. What was acknowledged stays on the disks that hold it.`];
  }
}

function linkNotice(site) {
  if (site.trees.blocked) return `The link to ${site.site} is blocked for ${plural(site.trees.blocked, "tree")}: ${site.reason}`;
  return site.state === "connecting" && site.lag_writes > 0 && `${site.site} is ${lag(site)}.`;
}

const notices = (status) => [
  status.drained && "The site is drained: it refuses its clients' writes until 'undrain' is run.",
  ...status.linked_sites.map(linkNotice),
  ...status.warnings,
].filter(Boolean);

function show(tone, word, headline, ...details) {
  byId("verdict").className = tone;
  render(byId("verdict"),
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: icons[word === "exposed" ? "warn" : tone] })),
    html("div", {}, html("div", { class: "headline" }, html("h2", {}, headline), html("span", { id: "health" }, word)), ...details));
}

export function showVerdict(status) {
  let [tone, headline, explanation] = meaning(status);
  const others = notices(status);
  if (others.length > 0 && status.health === "protected") headline = "Safe in this site, but it needs attention";
  if (others.length > 0 && tone !== "bad") tone = "warn";
  document.title = `${status.health}${others.length > 0 ? ", with warnings" : ""} · ${status.site || status.name} · Heliograph`;
  show(tone, status.health, headline,
    status.reason !== "" && html("p", { id: "reason" }, status.reason),
    html("p", {}, explanation),
    status.advice !== "" && html("p", { id: "advice" }, html("b", {}, "What to do: "), status.advice),
    ["witness", "standby"].includes(status.role) && html("p", { class: "quiet" }, "A witness knows nothing of links, backups or checks. A data node's page shows them."),
    others.length > 0 && html("ul", {}, others.map((text) => html("li", {}, text))));
}

// The page sees the site only through its own node, so it cannot speak for the others.
export function showSilence(heard, error) {
  const name = heard?.status.name ?? "this node";
  const others = heard?.status.members.filter((m) => m.name !== name && /^https?:\/\//.test(m.api)) ?? [];
  document.title = "no answer · Heliograph";
  show("plain", "no answer", `Lost touch with ${name}`,
    error.status && html("p", { id: "reason" }, error.message),
    html("p", {}, "The rest of the site may be well. This page keeps trying", heard ? `; what is below is from ${clock(heard.at)}.` : "."),
    html("p", {}, html("b", {}, "What to do: "), `See that ${name} is running and can be reached, or look from another node.`),
    others.length > 0 && html("p", { class: "elsewhere" }, others.map((m) => html("a", { href: m.api }, `Look from ${m.name}`))));
}

// The picture: the primary, wired to the site's other members and to linked sites.

import { badge, byId, html, render, svg } from "./dom.js";
import { clock, lag, plural } from "./format.js";
import { linkTones, siteLag, treesOf } from "./links.js";

const memberTones = { active: "good", recovering: "warn", suspected: "warn", failed: "bad" };

const silences = { dead: "a majority cannot reach it", cut_off: "cut off from this node; others reach it" };

function progress(member) {
  if (member.state === "suspected" || member.state === "failed") {
    const heard = member.last_update ? `last heard at ${clock(member.last_update)}` : "not heard from";
    return [silences[member.silence] ?? heard, member.lag_writes && lag(member)].filter(Boolean).join("; ");
  }
  if (member.seeding) return `being seeded, ${member.seeding.percent}%`;
  if (member.role === "witness") return "votes, holds no data";
  if (member.role === "standby") return "a spare witness";
  if (member.role === "primary") return "orders the writes";
  return lag(member) + (member.alert === "none" ? "" : ` (${member.alert})`);
}

function card(attributes, name, role, state, ...lines) {
  return html("div", attributes,
    html("div", { class: "title" }, html("b", {}, name), html("span", { class: "role" }, role), state),
    lines.map((line) => html("p", {}, line)));
}

function memberCard(member) {
  const tone = memberTones[member.state];
  const wireTone = tone === "good" && member.alert !== "none" ? "warn" : tone;
  const votesOnly = member.role === "witness" || member.role === "standby";
  return card(
    {
      class: `node ${member.role} ${member.state}`,
      title: `Runs ${member.version || "an unknown version"}${member.max_level ? `, up to level ${member.max_level}` : ""}; directory ${member.id}`,
      "data-name": member.name,
      "data-wire": member.role !== "primary" && `${wireTone} ${votesOnly ? "votes" : "data"}`,
    },
    member.name, member.role, badge(tone, member.state), progress(member), member.address || "no peer port");
}

function siteCard(site) {
  const tone = linkTones[site.state];
  return card(
    { class: "node remote", "data-name": site.site, "data-wire": `${tone} data` },
    site.site, "linked site", badge(tone, site.state), siteLag(site),
    site.lag_writes == null ? "the primary gave no report" : `${plural(treesOf(site), "tree")} shared`);
}

export function showTopology(status) {
  const primary = status.members.find((m) => m.role === "primary" && m.name === status.primary);
  const others = status.members.filter((m) => m !== primary);
  const linked = status.linked_sites;
  render(byId("topology"),
    html("div", { class: "site" },
      html("h3", {}, status.site || "Not yet in a site"),
      html("div", { id: "hub" }, primary ? memberCard(primary) : html("div", { class: "node vacant" }, "No primary")),
      others.length > 0 && html("div", { class: "spokes" }, others.map(memberCard))),
    linked.length > 0 && html("div", { class: "spokes" }, linked.map(siteCard)));
  drawWires();
}

// A curve to a card at the side or, on a narrow screen, an elbow to one below.
function route(from, to) {
  const middle = (box) => box.y + box.height / 2;
  if (to.left < from.right && to.right > from.left) {
    return `M${from.left + 14},${from.bottom} V${middle(to) - 8} q0,8 8,8 H${to.left}`;
  }
  const [x1, x2] = to.left > from.left ? [from.right, to.left] : [from.left, to.right];
  const bend = (x1 + x2) / 2;
  return `M${x1},${middle(from)} C${bend},${middle(from)} ${bend},${middle(to)} ${x2},${middle(to)}`;
}

function drawWires() {
  const hub = document.querySelector("#hub .primary");
  const origin = byId("picture").getBoundingClientRect();
  const box = (element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  };
  const ends = hub ? [...document.querySelectorAll("[data-wire]")] : [];
  render(byId("wires"), ends.map((end) => svg("path", { class: end.dataset.wire, d: route(box(hub), box(end)) })));
}

new ResizeObserver(drawWires).observe(byId("picture"));

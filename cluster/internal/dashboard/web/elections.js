// The primaries that the node has seen take office.

import { byId, html, render } from "./dom.js";
import { clock, duration } from "./format.js";

function row({ term, primary, at, gap_ms }) {
  return html("li", {},
    html("div", {}, html("b", {}, primary), html("span", { class: "quiet" }, ` term ${term}`), html("time", { class: "quiet", datetime: at }, clock(at))),
    html("p", { class: "quiet" }, gap_ms == null ? "the first that this node saw" : `took over within ${duration(gap_ms)}`));
}

export function showElections({ elections }) {
  render(byId("elections"), elections.length > 0 ? elections.map(row) : html("li", { class: "quiet" }, "None since this node started."));
}

// Asks the node how things stand, once a second, and shows it.

import { call, callJSON, token } from "./api.js";
import { showCharts } from "./charts.js";
import { showConflicts } from "./conflicts.js";
import { showData } from "./data.js";
import { byId, html, render } from "./dom.js";
import { showElections } from "./elections.js";
import { offerFailover } from "./failover.js";
import { showLeases } from "./leases.js";
import { showLinks } from "./links.js";
import { record } from "./samples.js";
import { showStorage } from "./storage.js";
import { showTopology } from "./topology.js";
import { showSilence, showVerdict } from "./verdict.js";

const pollMs = 1000;
// A frozen node must not leave "safe" on the screen for long.
const patience = { timeoutMs: 3000 };

// The last status that came, and when.
let heard = null;
let nextPoll;

function show(status, metrics) {
  heard = { status, at: Date.now() };
  render(byId("viewpoint"), "Site ", html("b", {}, status.site || "not yet known"),
    status.level ? ` at level ${status.level}, as ` : ", as ", html("b", {}, status.name), " sees it");
  showVerdict(status);
  showTopology(status);
  showElections(status);
  showCharts(record(status, metrics), status);
  showStorage(status);
  showData(status);
  showLinks(status);
  showLeases(status);
  showConflicts(status);
}

function askForToken() {
  document.title = "token needed · Heliograph";
  render(byId("viewpoint"));
  byId("failover").close();
  byId("sign-in-error").textContent = token.get() ? "This node does not know that token." : "";
  token.forget();
  byId("token").focus();
}

async function poll() {
  const [status, metrics] = await Promise.allSettled([callJSON("v1/status?brief=true", patience), call("metrics", patience)]);
  const locked = status.reason?.status === 401;
  byId("sign-in").hidden = !locked;
  byId("forget-token").hidden = locked || !token.get();
  document.querySelector("main").hidden = locked;
  document.body.classList.toggle("silent", !status.value);
  offerFailover(status.value);
  clearTimeout(nextPoll);
  if (locked) return askForToken();

  nextPoll = setTimeout(poll, pollMs);
  if (status.value) show(status.value, metrics.value ?? "");
  else showSilence(heard, status.reason);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  poll();
});

byId("forget-token").addEventListener("click", () => {
  token.forget();
  location.reload();
});

poll();

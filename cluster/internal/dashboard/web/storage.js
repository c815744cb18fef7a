// This node's use of its disk, and the site's last backup and check.

import { byId, html, render } from "./dom.js";
import { ago, size, unknown } from "./format.js";

// The alert rules wait as long.
const oldBackupMs = 26 * 3_600_000;

const figure = (label, value, tone) => html("div", { class: tone }, html("dt", {}, label), html("dd", {}, value));

function backup(time) {
  if (!time) return figure("last backup", "none", "warn");
  return figure("last backup", ago(time), Date.now() - new Date(time) > oldBackupMs && "warn");
}

function check(latest) {
  if (!latest) return figure("last check of the copies", "none yet");
  const states = new Set(latest.copies.map(({ state }) => state));
  const finding = latest.differ ? "they differ" : ["damaged", "checking", "absent", "sound"].find((state) => states.has(state));
  return figure("last check of the copies", `${ago(latest.began)}: ${finding}`, (latest.differ || finding === "damaged") && "bad");
}

export function showStorage({ name, role, disk, last_backup, check: latest }) {
  const holdsData = ["primary", "mirror", "replica"].includes(role);
  byId("storage-panel").hidden = disk.free_bytes === 0 && !holdsData;
  render(byId("storage"),
    holdsData && [figure(`live on ${name}`, size(disk.live_bytes)), figure("reclaimable", size(disk.reclaimable_bytes)), figure("pinned by readers", size(disk.pinned_bytes))],
    figure("free", disk.free_bytes > 0 ? size(disk.free_bytes) : unknown),
    holdsData && [backup(last_backup), check(latest)]);
}

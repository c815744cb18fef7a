// The failover button, and the question that it asks first.

import { call } from "./api.js";
import { byId, html } from "./dom.js";

const dialog = byId("failover");
const confirm = byId("failover-confirm");

let primary = "";
let mirrors = [];
let underWay = false;

// status is undefined while the node does not answer.
export function offerFailover(status) {
  primary = status?.primary;
  mirrors = status?.members.filter((m) => m.role === "mirror" && m.state !== "failed") ?? [];
  const button = byId("failover-open");
  const possible = Boolean(primary) && mirrors.length > 0;
  button.hidden = !["primary", "mirror", "replica"].includes(status?.role) || status.health === "single";
  // Not "disabled", which would drop the keyboard's focus in the midst of a failover.
  button.ariaDisabled = !possible;
  button.title = possible ? "" : "A failover needs a primary and a live mirror";
}

byId("failover-open").addEventListener("click", ({ target }) => {
  if (target.ariaDisabled === "true") return;
  if (underWay) return dialog.showModal();
  byId("failover-question").textContent =
    `${primary} will catch a mirror up and hand over to it. Writes pause for a moment, and none that was acknowledged is lost.`;
  byId("failover-to").replaceChildren(
    ...(mirrors.length > 1 ? [html("option", { value: "" }, "the best mirror")] : []),
    ...mirrors.map(({ name }) => html("option", { value: name }, name)));
  byId("failover-error").textContent = "";
  dialog.showModal();
});

byId("failover-cancel").addEventListener("click", () => dialog.close());

// Once the node has been asked, the dialog can be closed, but nothing can be cancelled.
function setUnderWay(is) {
  confirm.ariaDisabled = byId("failover-to").disabled = underWay = is;
  byId("failover-progress").hidden = !is;
  byId("failover-cancel").textContent = is ? "Close" : "Cancel";
}

confirm.addEventListener("click", async () => {
  if (underWay) return;
  setUnderWay(true);
  byId("failover-error").textContent = "";
  try {
    await call("v1/failover", { method: "POST", body: JSON.stringify({ to: byId("failover-to").value }), timeoutMs: 60_000 });
    dialog.close();
  } catch (error) {
    byId("failover-error").textContent = error.status ? error.message : "The node did not answer, so the failover may or may not have happened.";
    if (!dialog.open) dialog.showModal();
  }
  setUnderWay(false);
});

// The state of the whole system, in the top bar.

import { get, SIGNED_OUT } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { link } from "../lib/links.js";
import { badge } from "./widgets.js";

export async function pulse() {
  const status = await get("status").catch((error) => (error.status === SIGNED_OUT ? SIGNED_OUT : null));
  if (status === SIGNED_OUT) return h("button.primary", { type: "button", onclick: () => location.reload() }, "Sign in again");
  return h("a", { href: link("health") }, badge(...verdict(status)));
}

/** [text, tone] */
export function verdict(status) {
  if (!status) return ["Offline", "critical"];
  if (status.nats && status.nats !== "ok") return ["NATS is down", "critical"];
  if (!status.ready) return ["Not ready", "high"];
  if (status.warnings.length) return [plural(status.warnings.length, "warning"), "medium"];
  return ["Live", "good"];
}

// What the council has said when asked to publish, the newest first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { incidentLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { badge, heading, table, timestamp } from "../parts/widgets.js";

const PERIOD_MS = 5000;
const NONE = "Nothing yet. Post a deliberation with: collective council INCIDENT --publish";

export function loungePage() {
  const feed = live(async () => {
    const { posts } = await get("lounge");
    return table(posts.toReversed(), [
      ["Time", (post) => timestamp(post.time), "muted"],
      ["Persona", (post) => words(post.persona), "strong"],
      ["Post", (post) => [post.text, h("small", post.round > 1 && "In debate: ", post.question)], "wide"],
      ["Source", (post) => badge(post.source, post.source === "model-unverified" ? "medium" : "plain")],
      ["", (post) => post.incident_id && h("a.link", { href: incidentLink(post.incident_id) }, "Incident")],
    ], NONE);
  }, PERIOD_MS);
  return [heading(null, "Lounge"), h("section.card", feed)];
}

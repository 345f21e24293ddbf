// What the council has said when asked to publish, and agents' posts, the newest first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { incidentLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { badge, card, empty, heading, table, timestamp } from "../parts/widgets.js";

const PERIOD_MS = 5000;
const COLUMNS = [
  ["Persona", (post) => [post.source === "agent" ? post.persona : words(post.persona), post.round > 1 && h("small", "in debate")], "strong"],
  ["Answer", (post) => post.text, "wide"],
  ["Source", (post) => badge(post.source, post.source === "persona-fallback" ? "plain" : "medium")],
];

export function loungePage() {
  const feed = live(async () => {
    const { posts } = await get("lounge");
    if (!posts.length) return h("section.card", empty("Nothing yet. Post with ", h("code", "collective council --publish"), "."));
    return [...Map.groupBy(posts, (post) => post.time).values()].reverse().map(deliberation);
  }, PERIOD_MS);
  return [heading(null, "Lounge"), h("div.stack", feed)];
}

function deliberation(posts) {
  const { question, time, incident_id } = posts[0];
  const incident = incident_id && h("a.link", { href: incidentLink(incident_id) }, "Incident");
  return card(question || "An agent's post", table(posts, COLUMNS), h("span.row", h("span.muted", timestamp(time)), incident));
}

// What the council has said when asked to publish, and agents' posts, the newest first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { words } from "../lib/format.js";
import { incidentLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { askButton } from "../parts/council.js";
import { about, badge, card, empty, heading, table, timestamp } from "../parts/widgets.js";

const PERIOD_MS = 5000;
const ABOUT = "The council's personas each argue for one cause of an incident, and agents can post here too. The latest 200 posts are kept.";
const SOURCES = { "persona-fallback": "built-in rules", "model-unverified": "language model, unchecked", agent: "agent" };
const COLUMNS = [
  ["Persona", (post) => [post.source === "agent" ? post.persona : words(post.persona), post.round > 1 && h("small", "in debate")], "strong"],
  ["Answer", (post) => post.text, "wide"],
  ["Source", (post) => badge(SOURCES[post.source], post.source === "persona-fallback" ? "plain" : "medium")],
];

export function loungePage() {
  const feed = live(async () => {
    const { posts, incidents } = await get("lounge");
    if (!posts.length) return h("section.card", empty("Nothing yet. Ask the council here, or on an incident's page."));
    return [...Map.groupBy(posts, (post) => post.time).values()].reverse().map((each) => deliberation(each, incidents));
  }, PERIOD_MS);
  return [heading(null, "Lounge", askButton()), about(ABOUT), h("div.stack", feed)];
}

function deliberation(posts, incidents) {
  const { question, time, incident_id } = posts[0];
  const subject = incident_id ? subjectOf(incident_id, incidents[incident_id]) : h("p.muted", "It is about no incident.");
  return card(question || "An agent's post", [h("div.story.padded", subject), table(posts, COLUMNS)], h("span.muted", timestamp(time)));
}

function subjectOf(id, incident) {
  if (!incident) return h("p.muted", `It is about the incident ${id}, which has been forgotten.`);
  const { room, headline, diagnosis, verdict } = incident;
  return [
    h("p", h("span.strong", "Incident: "), h("a.link", { href: incidentLink(id) }, `${room}: ${headline}`)),
    h("p", h("span.strong", "The council's verdict now: "), diagnosis, verdict && ` An operator judged it ${verdict}.`),
  ];
}

// One incident: its story, a chart that draws the story's numbers, its members, and what operators did.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, plural } from "../lib/format.js";
import { incidentLink, link } from "../lib/links.js";
import { live } from "../lib/live.js";
import { may } from "../lib/session.js";
import { seconds, zoneSetter } from "../lib/time.js";
import { actionTable, incidentButtons, verdictButtons } from "../parts/actions.js";
import { askButton, councilCard } from "../parts/council.js";
import { memberChart, memberTable } from "../parts/members.js";
import { notesCard } from "../parts/notes.js";
import { paged } from "../parts/paging.js";
import { silenceButton } from "../parts/silence.js";
import { incidentBadges, nearnessBar } from "../parts/tables.js";
import { tuningCard } from "../parts/tuning.js";
import { badge, breadcrumbs, card, heading, leftOut, timestamp } from "../parts/widgets.js";

const MEMBERS = 25;

export function incidentPage({ id }) {
  const setZone = zoneSetter();
  let latest; // The first part asks, and the others use its answer.

  async function summary() {
    latest = paged(`incidents/${encodeURIComponent(id)}`, {}, MEMBERS, { totalOf: (found) => found.listed_members });
    const incident = await latest;
    const { room, storm_id, timezone } = incident;
    setZone(timezone);
    const storm = storm_id && (await get("incidents", { storm_id, limit: 1 }));
    const told = card("Story", story(incident), askButton(id));
    return [
      heading(breadcrumbs(room), incident.headline, [incidentButtons(incident), room && silenceButton({ room })]),
      h("div.columns", h("div.stack", told, pagingCard(incident, storm?.total)), facts(incident)),
    ];
  }

  async function details() {
    const incident = await latest;
    const actions = [...incident.actions, ...incident.silences];
    return [
      card("Members", [memberTable(incident), incident.pager, leftOut(incident.listed_members, incident.member_count)]),
      incident.diagnosis && councilCard(incident.diagnosis),
      incident.notes.length > 0 && notesCard(incident.notes),
      card("Actions", actionTable(actions, "Nobody has acted on it yet.", { incidentId: id })),
    ];
  }

  return [live(summary), h("div.stack.dependent", memberChart(() => latest), live(details), tuningCard(() => latest))];
}

function story({ story, diagnosis }) {
  return h("div.story.padded", h("p", story), diagnosis && h("p", h("span.strong", "Diagnosis: "), diagnosis.summary));
}

function pagingCard(incident, stormSize) {
  const { incident_id, storm_id, verdict, why } = incident;
  const storm = storm_id && h(
    "p",
    "It is one of ",
    h("a.link", { href: link("incidents", { storm_id }) }, plural(stormSize, "incident")),
    " that began together and share one alert",
    storm_id !== incident_id && [". To act on them all, open ", h("a.link", { href: incidentLink(storm_id) }, "the first")],
    ".",
  );
  const controls = may("operate") && h("span.row", h("span.muted", verdict ? `Judged ${verdict}. Change to` : "Was it"), verdictButtons(incident));
  return card("Paging", h("div.story.padded", h("p", why), storm), controls);
}

function facts(incident) {
  const { opened, paged, ended, closed } = incident;
  const rows = [
    ["State", h("span.badges", badge(incident.severity), incidentBadges(incident))],
    ["Score", `${incident.focus_score.toFixed(2)}, from ${plural(incident.gap_count, "gap")} in ${count(incident.member_count)} series`],
    ["Priority", incident.priority],
    !paged && ["To a page", nearnessBar(incident)],
    ["Began", timestamp(opened)],
    paged && ["Paged", timestamp(paged)],
    ...Object.entries(incident.delivery).map(([receiver, { state, error }]) => [`To ${receiver}`, error ? h("strong", `${state}: ${error}`) : state]),
    ...Object.entries(incident.labels),
    incident.runbook_url && ["Runbook", h("a.link", { href: incident.runbook_url, rel: "noreferrer" }, "Open")],
    ended && ["Ended", [timestamp(ended), `, after ${duration(seconds(ended) - seconds(opened))}`]],
    closed && ["Closed", timestamp(closed)],
    ["Timezone", incident.timezone],
  ];
  return h("dl.card.padded.facts", rows.filter(Boolean).map(([label, fact]) => [h("dt.muted", label), h("dd", fact)]));
}

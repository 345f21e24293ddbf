// One incident: its story, a chart of one member, all its members, and what operators did.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, plural, seconds, value } from "../lib/format.js";
import { incidentLink, link, linkWith, offsetOf, seriesLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { actionTable, incidentButtons, silenceButton, verdictButtons } from "../parts/actions.js";
import { chart } from "../parts/chart.js";
import { councilCard } from "../parts/council.js";
import { notesCard } from "../parts/notes.js";
import { incidentBadges, nearnessBar } from "../parts/tables.js";
import { badge, breadcrumbs, card, heading, pager, seriesName, table, timestamp } from "../parts/widgets.js";

const MEMBERS = 25;
const CONTEXT_SECONDS_MIN = 600;
const SEVERITIES = ["critical", "high", "medium", "low"];
const MEMBER_TONES = { departed: "high", shifted: "medium", recovered: "good", retired: "plain" };

export function incidentPage({ id, query }) {
  const offset = offsetOf(query);
  let latest;
  let zoom;

  async function summary() {
    latest = get(`incidents/${encodeURIComponent(id)}`, { offset, limit: MEMBERS });
    const incident = await latest;
    const { storm_id } = incident;
    const storm = storm_id && (await get("incidents", { storm_id, limit: 1 }));
    return [
      heading(breadcrumbs(incident.room), incident.headline, [incidentButtons(incident), silenceButton({ room: incident.room })]),
      h("div.columns", h("div.stack", card("Story", story(incident)), pagingCard(incident, storm?.total)), facts(incident)),
    ];
  }

  async function view() {
    const incident = await latest;
    const { room, event_type } = charted(incident, query);
    return { room, event_type, ...(zoom ?? rangeOf(incident)) };
  }

  async function caption() {
    const series = await view();
    return h("header.row.spread", h("h2", seriesName(series)), h("a.link", { href: seriesLink(series, zoom ?? {}) }, "Open series"));
  }

  async function details() {
    const incident = await latest;
    return [
      card("Members", [memberTable(incident), pager(offset, MEMBERS, incident.member_count)]),
      incident.diagnosis && councilCard(incident.diagnosis),
      incident.notes.length > 0 && notesCard(incident.notes),
      card("Actions", actionTable(incident.actions, "Nobody has acted on it yet.", false)),
    ];
  }

  return [live(summary), h("section.card.dependent", live(caption), chart(view, (range) => (zoom = range))), h("div.stack.dependent", live(details))];
}

/** The member that the address names, else the most severe. */
function charted({ members }, query) {
  if (query.room && query.event_type) return query;
  return members.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))[0];
}

/** The incident, with enough before it to show what was normal. */
function rangeOf({ opened, closed, members }) {
  const end = closed ? seconds(closed) : Math.max(...members.map((member) => seconds(member.last_ts)));
  const context = Math.max(CONTEXT_SECONDS_MIN, 2 * (end - seconds(opened)));
  const until = Math.ceil(end + context / 2);
  return { since: Math.floor(seconds(opened) - context), until: until < Date.now() / 1000 ? until : undefined };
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
  const controls = h("span.row", h("span.muted", verdict ? `Judged ${verdict}. Change to` : "Was it"), verdictButtons(incident));
  return card("Paging", h("div.story.padded", h("p", why), storm), controls);
}

function facts(incident) {
  const { opened, paged, closed } = incident;
  const rows = [
    ["State", h("span.badges", badge(incident.severity), incidentBadges(incident))],
    ["Score", `${incident.focus_score.toFixed(2)}, from ${plural(incident.gap_count, "gap")} in ${count(incident.member_count)} series`],
    ["Priority", incident.priority],
    ["To a page", nearnessBar(incident)],
    ["Opened", timestamp(opened)],
    paged && ["Paged", timestamp(paged)],
    ...Object.entries(incident.delivery).map(([receiver, { state, error }]) => [`To ${receiver}`, error ? h("strong", `${state}: ${error}`) : state]),
    ...Object.entries(incident.labels),
    incident.runbook_url && ["Runbook", h("a.link", { href: incident.runbook_url, rel: "noreferrer" }, "Open")],
    closed && ["Closed", [timestamp(closed), `, after ${duration(seconds(closed) - seconds(opened))}`]],
  ];
  return h("dl.card.padded.facts", rows.filter(Boolean).map(([label, fact]) => [h("dt.muted", label), h("dd", fact)]));
}

function memberTable(incident) {
  const amount = (given, { unit, actual, predicted }) => [
    value(given, actual - predicted),
    given !== null && unit && h("span.muted", ` ${unit}`),
  ];
  return table(incident.members, [
    ["Series", (member) => seriesName(member, incident.room, rangeOf(incident)), "wide"],
    ["Kind", (member) => member.kind],
    ["Severity", (member) => badge(member.severity)],
    ["State", (member) => badge(member.state, MEMBER_TONES[member.state])],
    ["Actual", (member) => amount(member.actual, member), "number"],
    ["Predicted", (member) => amount(member.predicted, member), "number"],
    ["Since", (member) => timestamp(member.first_ts), "muted"],
    ["", ({ room, event_type }) => h("a.link", { href: linkWith({ room, event_type }) }, "Chart")],
  ], "No members.");
}

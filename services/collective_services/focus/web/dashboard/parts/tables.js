// Incidents, gaps and series, as they are listed on any page.

import { h } from "../lib/dom.js";
import { count, natureOf, rangeText, reading, scaled, unitOf, value, words } from "../lib/format.js";
import { incidentLink } from "../lib/links.js";
import { seconds } from "../lib/time.js";
import { paged } from "./paging.js";
import { ago, badge, bar, roomTitle, seriesName, table, timestamp } from "./widgets.js";

const CONTEXT_SECONDS = 3600;
const SERIES_OFFSET_MAX = 2000; // The API lists no further.

export function incidentBadges(incident) {
  const isOpen = incident.state === "open";
  return [
    incident.paged && badge("paged", isOpen ? "critical" : "plain"),
    isOpen && incident.acknowledged && badge("acknowledged", "accent"),
    isOpen && (incident.silenced || incident.is_muted) && badge("silenced", "plain"),
    incident.storm_id && badge("storm", "medium"),
    incident.verdict && badge(incident.verdict, incident.verdict === "real" ? "high" : "plain"),
    isOpen ? !incident.paged && badge("open", "accent") : outcomeBadge(incident.outcome),
  ];
}

/** How near an incident came to a page, unless it got there. */
export const nearnessBar = ({ paged, nearness, why }) =>
  !paged && h("span", { title: why }, bar(nearness, nearness < 1 ? "accent" : "critical", `${Math.floor(100 * nearness)}%`));

const outcomeBadge = (outcome) => badge(words(outcome), outcome === "recovered" ? "good" : "plain");

export function incidentTable(incidents, whenEmpty) {
  const title = ({ incident_id, room_name, headline }) =>
    h("a", { href: incidentLink(incident_id) }, roomTitle(room_name), h("small", headline));
  return table(incidents, [
    ["Score", (each) => bar(each.focus_score, each.severity, each.focus_score.toFixed(2))],
    ["Incident", title, "wide"],
    ["Severity", (each) => badge(each.severity)],
    ["To a page", nearnessBar],
    ["State", (each) => h("span.badges", incidentBadges(each))],
    ["Series", (each) => count(each.member_count), "number"],
    ["Opened", (each) => ago(each.opened), "number muted"],
  ], whenEmpty);
}

/** Series are named as seen from the room `within`. */
export function gapTable(gaps, within = "") {
  const shown = (gap, field, format = value) =>
    gap[field] === null ? null : format(scaled(gap[field], gap.scale), scaled(gap.actual - gap.predicted, gap.scale));
  return table(gaps, [
    ["Time", (gap) => timestamp(gap.ts), "muted"],
    ["Series", (gap) => seriesName(gap, within, around(gap.ts)), "wide"],
    ["Kind", (gap) => gap.kind],
    ["Severity", (gap) => badge(gap.severity)],
    ["Actual", (gap) => [shown(gap, "actual", reading), typeof gap.actual === "number" && gap.scaled_unit && ` ${gap.scaled_unit}`], "number strong"],
    ["Expected", (gap) => shown(gap, "predicted"), "number"],
    ["Tolerated", (gap) => rangeText(shown(gap, "lower"), shown(gap, "upper")), "number muted"],
    ["", (gap) => gap.incident_id && h("a.link", { href: incidentLink(gap.incident_id) }, "Incident")],
  ], "No gaps.");
}

function around(ts) {
  const moment = Math.round(seconds(ts));
  return { since: moment - CONTEXT_SECONDS, until: moment + CONTEXT_SECONDS };
}

/** A page of the series that match `filter`, which the API takes, and their total. */
export async function seriesList(filter, size, whenEmpty) {
  const { series, total, pager } = await paged("series", filter, size, { offsetMax: SERIES_OFFSET_MAX });
  const rows = table(series, [
    ["Series", (each) => seriesName(each, filter.room), "wide"],
    ["State", (each) => each.incident_id && h("a", { href: incidentLink(each.incident_id) }, badge("in an incident", "high"))],
    ["Nature", natureOf, "muted"],
    ["Unit", unitOf, "muted"],
    ["Last reading", (each) => each.last_ts && ago(each.last_ts), "number muted"],
  ], whenEmpty);
  return [[rows, pager], total];
}

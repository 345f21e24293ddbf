// An incident's series: the chart of one with others over it, and the table that chooses them.

import { h } from "../lib/dom.js";
import { rangeText, value } from "../lib/format.js";
import { currentPlace, linkWith, seriesLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { seconds } from "../lib/time.js";
import { chart, zoomOf } from "../chart/chart.js";
import { KINDS_AS_SENT } from "../chart/figure.js";
import { OVERLAY_COLOURS } from "../chart/plot.js";
import { badge, seriesName, table, timestamp } from "./widgets.js";

const CONTEXT_READINGS = 60;
const MEMBER_TONES = { departed: "high", shifted: "medium", recovered: "good", retired: "plain" };

const isSame = (one, other) => one.room === other.room && one.event_type === other.event_type;
const nameOf = ({ room, event_type }) => ({ room, event_type });
const judgedAsSent = ({ kind, is_rate }) => (KINDS_AS_SENT.includes(kind) && !is_rate) || null;

/** The member that the address names, else the one that the headline does. */
function charted({ lead, members }) {
  const { query } = currentPlace();
  if (!query.room || !query.event_type) return lead;
  return [lead, ...members].find((member) => isSame(member, query)) ?? nameOf(query);
}

/** The address holds a line for each, with a tab between the room and the event type. No name holds either. */
function overlaid() {
  const lines = currentPlace().query.with?.split("\n").slice(0, OVERLAY_COLOURS.length) ?? [];
  return lines.map((line) => line.split("\t")).map(([room, event_type]) => ({ room, event_type }));
}

const overlayLink = (series) => linkWith({ with: series.map(({ room, event_type }) => `${room}\t${event_type}`).join("\n") });

/** `latest` gives a promise of the incident. */
export function memberChart(latest) {
  async function view() {
    const incident = await latest();
    const member = charted(incident);
    const others = overlaid().filter((each) => !isSame(each, member));
    const range = zoomOf(currentPlace().query) ?? rangeOf(incident);
    return { series: nameOf(member), ...range, totals: judgedAsSent(member), account: accountOf(incident, member), others };
  }

  async function caption() {
    const incident = await latest();
    const member = charted(incident);
    const others = incident.members.filter((each) => !isSame(each, member)).slice(0, OVERLAY_COLOURS.length);
    const overlay = overlaid().length ? ["Remove overlays", []] : others.length > 0 && [`Overlay ${others.length} more`, others];
    const range = zoomOf(currentPlace().query) ?? rangeOf(incident);
    const links = [
      overlay && h("a.link", { href: overlayLink(overlay[1]) }, overlay[0]),
      h("a.link", { key: "series", href: seriesLink(member, { ...range, totals: judgedAsSent(member) }) }, "Open series"),
    ];
    return h("header.row.spread", h("h2", seriesName(member)), h("span.row.links", links));
  }

  return h("section.card", { "aria-label": "Chart" }, live(caption), chart(view));
}

/** The incident, with enough before it to show what was normal. One that is open runs to the newest reading. */
function rangeOf({ opened, ended, lead }) {
  const end = Math.max(seconds(ended ?? lead.last_ts), seconds(lead.worst_ts));
  const context = Math.max(CONTEXT_READINGS * lead.cadence_seconds, 2 * (end - seconds(opened)));
  return { since: Math.floor(seconds(opened) - context), until: ended ? Math.ceil(end + context / 2) : undefined };
}

/** The incident's span, and the member's strongest gap. */
function accountOf({ opened, ended }, member) {
  const span = [seconds(opened), ended ? seconds(ended) : null];
  if (!member.worst_ts) return { span, words: {} };
  const { actual, predicted, lower, upper, words, state } = member;
  const isOff = state === "departed" || state === "shifted";
  const until = isOff ? span[1] : Math.max(Math.min(seconds(member.last_ts), span[1] ?? Infinity), seconds(member.worst_ts));
  // The API's times are rounded, and the first gap's own reading must count as off.
  const since = seconds(member.first_ts) - 0.001;
  const hasRange = [predicted, lower, upper].some(Number.isFinite);
  return { span, since, until, lastTs: seconds(member.last_ts), ts: seconds(member.worst_ts), actual, predicted, lower, upper, words, hasRange };
}

export function memberTable(incident) {
  const shown = charted(incident);
  const others = overlaid();
  const amount = (member, field) => member.words[field] ?? (member[field] === null ? null : value(member[field]));
  const links = (member) => {
    if (isSame(member, shown)) return h("span.muted", "Charted");
    const rest = others.filter((each) => !isSame(each, member));
    const overlay = rest.length < others.length ? ["Remove", rest] : ["Overlay", [...rest, member].slice(-OVERLAY_COLOURS.length)];
    return h("span.links", h("a.link", { href: linkWith(nameOf(member)) }, "Chart"), h("a.link", { href: overlayLink(overlay[1]) }, overlay[0]));
  };
  return table(incident.members, [
    ["Series", (member) => seriesName(member, incident.room, rangeOf(incident)), "wide"],
    ["Kind", (member) => member.kind],
    ["Severity", (member) => badge(member.severity)],
    ["State", (member) => badge(member.state, MEMBER_TONES[member.state])],
    ["Actual", (member) => amount(member, "actual"), "number"],
    ["Expected", (member) => amount(member, "predicted"), "number"],
    ["Tolerated", (member) => rangeText(amount(member, "lower"), amount(member, "upper")), "number muted"],
    ["Unit", (member) => member.unit, "muted"],
    ["Since", (member) => timestamp(member.first_ts), "muted"],
    ["", links],
  ], "No members.");
}

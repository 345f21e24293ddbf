// One series: its chart and latest readings, and its gaps, incidents and models.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { natureOf } from "../lib/format.js";
import { currentPlace } from "../lib/links.js";
import { live } from "../lib/live.js";
import { DAY_SECONDS, zoneSetter } from "../lib/time.js";
import { chart, zoomOf } from "../chart/chart.js";
import { retireButton } from "../parts/actions.js";
import { forecasterTable } from "../parts/forecasters.js";
import { stayTable } from "../parts/groups.js";
import { modelTable } from "../parts/models.js";
import { paged } from "../parts/paging.js";
import { silenceButton } from "../parts/silence.js";
import { gapTable, incidentTable } from "../parts/tables.js";
import { badge, breadcrumbs, card, choices, empty, heading, table, timestamp } from "../parts/widgets.js";

const SPANS = { 900: "15 min", 3600: "1 h", 21600: "6 h", 86400: "1 d", 604800: "7 d", 2592000: "30 d", "": "Auto" };
const READINGS_SHOWN = 600;
const ROWS = 20;
const PERIOD_MS = 5000;
const GROUPS_PERIOD_MS = 30000;

export function seriesPage({ query: { room, event_type } }) {
  if (!room || !event_type) return empty("This address names no series.");
  const series = { room, event_type };
  const setZone = zoneSetter();
  let facts; // The first part asks, and the others use its answer.

  async function title() {
    facts = get("series/history", { ...series, points: 2, last_seconds: 1 }).then((found) => (setZone(found.timezone), found));
    const { name, ...more } = await facts;
    const nature = h("span.muted", `Judged as: ${natureOf(more)}`);
    return heading(breadcrumbs(room), name, [nature, silenceButton(series), retireButton(series)]);
  }

  const range = async () => rangeOf(await facts, currentPlace().query);
  const inZone = (render) => () => facts.then(render);

  async function spans() {
    const { since, last = "", totals = "" } = currentPlace().query;
    const forms = (await facts).is_rate && choices("totals", { "": "Rates", true: "Totals" }, totals, {});
    return h("span.row", forms, choices("last", SPANS, since ? null : last, { since: null, until: null, offset: null }));
  }

  async function lists() {
    const inView = await range();
    const [gaps, incidents, { readings }, { is_rate }] = await Promise.all([
      paged("gaps", { ...series, ...inView }, ROWS),
      paged("incidents", series, ROWS, { key: "incident_offset" }),
      get("series/readings", series),
      facts,
    ]);
    return [
      h(
        "div.columns",
        card("Gaps", [gapTable(gaps.gaps, room), gaps.pager], h("span.muted", `${gaps.total.toLocaleString("en")} in view`)),
        card("Latest readings", readingTable(readings), h("span.muted", is_rate ? "Totals, as published" : "As published")),
      ),
      card("Incidents", [incidentTable(incidents.incidents, "No incidents."), incidents.pager]),
    ];
  }

  return [
    live(title, PERIOD_MS),
    h(
      "div.stack.dependent",
      card("Readings", chart(async () => ({ series, totals: currentPlace().query.totals, ...(await range()) })), live(spans)),
      live(lists, PERIOD_MS),
      card("Models", live(inZone(() => modelTable(series)), PERIOD_MS)),
      card("Forecasters", live(() => forecasterTable(series), PERIOD_MS)),
      card("Groups", live(inZone(() => stayTable(series, ROWS)), GROUPS_PERIOD_MS)),
    ),
  ];
}

/** The zoom, else the chosen span up to the newest reading, else as many readings as a chart shows well. */
function rangeOf({ until: newest, first_ts, readings }, query) {
  const lifetime = newest - (first_ts ?? newest) || DAY_SECONDS;
  const fitting = readings > READINGS_SHOWN ? (lifetime * READINGS_SHOWN) / readings : lifetime;
  return zoomOf(query) ?? { since: newest - (Number(query.last) || fitting) };
}

const readingTable = (readings) =>
  table(readings, [
    ["Time", (each) => timestamp(each.ts), "muted"],
    ["Value", (each) => [each.is_invalid && [badge("invalid", "high"), " "], String(each.value ?? "–")], "number strong"],
  ], "No readings.");

// One series: its chart, and its gaps, incidents and models.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { natureOf } from "../lib/format.js";
import { currentPlace, linkWith } from "../lib/links.js";
import { live } from "../lib/live.js";
import { retireButton, silenceButton } from "../parts/actions.js";
import { chart } from "../parts/chart.js";
import { forecasterTable } from "../parts/forecasters.js";
import { stayTable } from "../parts/groups.js";
import { modelTable } from "../parts/models.js";
import { gapTable, incidentTable } from "../parts/tables.js";
import { breadcrumbs, card, choices, empty, heading } from "../parts/widgets.js";

const SPANS = { 900: "15 min", 3600: "1 h", 21600: "6 h", 86400: "1 d", 604800: "7 d", 2592000: "30 d", "": "Auto" };
const ROWS = 20;
const MODELS_PERIOD_MS = 10000;
const GROUPS_PERIOD_MS = 30000;

export function seriesPage({ query: { room, event_type } }) {
  if (!room || !event_type) return empty("This address names no series.");
  const series = { room, event_type };

  async function spans() {
    const { since, last } = range();
    return choices("last", SPANS, since ? null : last, { since: null, until: null });
  }

  async function nature() {
    const facts = await get("series/history", { ...series, last_seconds: 1, points: 2 });
    return h("span.muted", `Judged as: ${natureOf(facts)}`);
  }

  async function lists() {
    const { since, until } = range();
    const [{ gaps }, { incidents }] = await Promise.all([
      get("gaps", { ...series, since, until, limit: ROWS }),
      get("incidents", { ...series, limit: ROWS }),
    ]);
    return [card("Gaps", gapTable(gaps, room)), card("Incidents", incidentTable(incidents, "No incidents."))];
  }

  // The address follows the zoom without making the page anew.
  const onZoom = (zoom) => history.replaceState(null, "", linkWith(zoom ?? { since: null, until: null }));
  const hint = h("span.muted", "Drag to zoom, double-click to go back");
  return [
    heading(breadcrumbs(room), event_type, [silenceButton(series), retireButton(series)]),
    card("Readings", chart(() => ({ ...series, ...range() }), onZoom), h("div.row", live(nature, MODELS_PERIOD_MS), hint, live(spans))),
    h("div.stack", live(lists)),
    card("Models", live(() => modelTable(series), MODELS_PERIOD_MS)),
    card("Forecasters", live(() => forecasterTable(series), MODELS_PERIOD_MS)),
    card("Groups", live(() => stayTable(series, ROWS), GROUPS_PERIOD_MS)),
  ];
}

function range() {
  const { since, until, last = "" } = currentPlace().query;
  return since ? { since: Number(since), until: until ? Number(until) : undefined } : { last };
}

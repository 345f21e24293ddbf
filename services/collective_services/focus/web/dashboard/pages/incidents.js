// Incidents, open and closed, the newest first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { incidentTable } from "../parts/tables.js";
import { breadcrumbs, choices, heading, pager } from "../parts/widgets.js";

const ROWS = 50;

export function incidentsPage({ query }) {
  const { room, storm_id, state = "", paged = "" } = query;
  const offset = offsetOf(query);
  const list = live(async () => {
    const { incidents, total } = await get("incidents", { room, storm_id, state, paged, offset, limit: ROWS });
    return [incidentTable(incidents, "No incidents."), pager(offset, ROWS, total)];
  });
  const filters = [
    choices("state", { "": "All", open: "Open", closed: "Closed" }, state),
    choices("paged", { "": "Paged or not", true: "Paged" }, paged),
  ];
  return [heading(room && breadcrumbs(room), storm_id ? "Incidents of a storm" : "Incidents", filters), h("section.card", list)];
}

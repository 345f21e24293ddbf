// Incidents, open and closed, the newest first.

import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { filterForm } from "../parts/filters.js";
import { paged } from "../parts/paging.js";
import { incidentTable } from "../parts/tables.js";
import { breadcrumbs, choices, heading } from "../parts/widgets.js";

const ROWS = 50;
const OUTCOMES = { "": "Any outcome", recovered: "Recovered", new_normal: "New normal", dismissed: "Dismissed", expired: "Expired" };

export function incidentsPage({ query }) {
  const { room, storm_id, since, until, state = "", outcome = "", paged: hasPaged = "" } = query;
  const list = live(async () => {
    const filter = { room, storm_id, since, until, state, outcome, paged: hasPaged };
    const { incidents, pager } = await paged("incidents", filter, ROWS);
    return [incidentTable(incidents, Object.values(filter).some(Boolean) ? "No incident fits these filters." : "No incidents."), pager];
  });
  const filters = [
    choices("state", { "": "All", open: "Open", closed: "Closed" }, state, { offset: null, outcome: null }),
    choices("outcome", OUTCOMES, outcome, { offset: null, state: null }),
    choices("paged", { "": "Paged or not", true: "Paged", false: "Not paged" }, hasPaged),
  ];
  return [
    heading(room && breadcrumbs(room), storm_id ? "Incidents of a storm" : "Incidents", filters),
    filterForm(query, { room: "Room" }, { since: "Began from", until: "To" }),
    h("section.card", list),
  ];
}

// The gaps that focus remembers, the newest first.

import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { filterForm } from "../parts/filters.js";
import { paged } from "../parts/paging.js";
import { gapTable } from "../parts/tables.js";
import { breadcrumbs, choices, heading } from "../parts/widgets.js";

const ROWS = 50;
const KINDS = ["deviation", "drift", "volatility", "stuck", "dwell", "relation", "sibling", "silent", "invalid", "limit", "projected", "mismatch"];

export function gapsPage({ query }) {
  const { room, since, until, kind = "" } = query;
  const list = live(async () => {
    const { gaps, pager } = await paged("gaps", { room, kind, since, until }, ROWS);
    return [gapTable(gaps, room), pager];
  });
  const kinds = { "": "All", ...Object.fromEntries(KINDS.map((each) => [each, each])) };
  const filters = filterForm(query, { room: "Room" }, { since: "From", until: "To" });
  return [heading(room && breadcrumbs(room), "Gaps", choices("kind", kinds, kind)), filters, h("section.card", list)];
}

// The gaps that focus remembers, the newest first.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { gapTable } from "../parts/tables.js";
import { breadcrumbs, choices, heading, pager } from "../parts/widgets.js";

const ROWS = 50;
const KINDS = ["deviation", "drift", "volatility", "stuck", "dwell", "relation", "sibling", "silent", "invalid", "limit", "projected", "mismatch"];

export function gapsPage({ query }) {
  const { room, kind = "" } = query;
  const offset = offsetOf(query);
  const list = live(async () => {
    const { gaps, total } = await get("gaps", { room, kind, offset, limit: ROWS });
    return [gapTable(gaps, room), pager(offset, ROWS, total)];
  });
  const kinds = { "": "All", ...Object.fromEntries(KINDS.map((each) => [each, each])) };
  return [heading(room && breadcrumbs(room), "Gaps", choices("kind", kinds, kind)), h("section.card", list)];
}

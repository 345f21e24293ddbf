// Series whose room or event type holds some text.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { seriesTable } from "../parts/tables.js";
import { heading, pager } from "../parts/widgets.js";

const ROWS = 50;
const PERIOD_MS = 15000;

export function searchPage({ query }) {
  const { q = "" } = query;
  const offset = offsetOf(query);
  return live(async () => {
    const { series, total } = await get("series", { q, offset, limit: ROWS });
    return [
      heading(null, q ? `${count(total)} series with “${q}”` : `${count(total)} series`),
      h("section.card", seriesTable(series, "", "No room or event type holds that text."), pager(offset, ROWS, total)),
    ];
  }, PERIOD_MS);
}

// Series whose room or event type holds some text.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { seriesList } from "../parts/tables.js";
import { heading } from "../parts/widgets.js";

const ROWS = 50;
const PERIOD_MS = 15000;

export function searchPage({ query }) {
  const { q = "" } = query;
  const offset = offsetOf(query);
  return live(async () => {
    const [list, total] = await seriesList({ q }, offset, ROWS, "No room or event type holds that text.");
    return [
      heading(null, q ? `${count(total)} series with “${q}”` : `${count(total)} series`),
      h("section.card", list),
    ];
  }, PERIOD_MS);
}

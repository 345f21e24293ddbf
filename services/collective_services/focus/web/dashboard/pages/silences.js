// What holds back pages now, and everything that operators have done.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { actionTable } from "../parts/actions.js";
import { choices, heading, pager } from "../parts/widgets.js";

const ROWS = 50;
const NONE = "Nothing here. Silence or retire a room or a series from its own page.";

export function silencesPage({ query }) {
  const { standing = "true" } = query;
  const offset = offsetOf(query);
  const list = live(async () => {
    const { actions, total } = await get("actions", { standing, offset, limit: ROWS });
    return [actionTable(actions, NONE), pager(offset, ROWS, total)];
  });
  const filter = choices("standing", { true: "In force", false: "Every action" }, standing);
  return [heading(null, "Silences, retirements and expected patterns", filter), h("section.card", list)];
}

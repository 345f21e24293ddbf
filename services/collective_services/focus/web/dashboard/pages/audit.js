// Who changed what, the newest first.

import { h } from "../lib/dom.js";
import { roomLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { actionText } from "../parts/actions.js";
import { filterForm } from "../parts/filters.js";
import { paged } from "../parts/paging.js";
import { heading, table, timestamp } from "../parts/widgets.js";

const ROWS = 50;
const PERIOD_MS = 5000;
const COLUMNS = [
  ["Time", (each) => timestamp(each.ts), "muted"],
  ["User", (each) => [each.user, each.by && each.by !== each.user && h("small", `as ${each.by}`)], "strong"],
  ["What", (each) => [whatOf(each), each.refused && h("small", `Refused: ${each.refused}`)], "wide"],
  ["Room", (each) => (each.room ? h("a.link", { href: roomLink(each.room) }, each.room) : "every room")],
];
const TEXTS = { event: "Noted a change", post: "Posted in the Lounge" };

function whatOf({ what, action }) {
  if (!action) return TEXTS[what] ?? what;
  return [what.startsWith("undo") && "Took back: ", actionText(action)];
}

export function auditPage({ query }) {
  const list = live(async () => {
    const { entries, pager } = await paged("audit", { room: query.room, user: query.user }, ROWS);
    return [table(entries, COLUMNS, "No change is recorded."), pager];
  }, PERIOD_MS);
  return [heading(null, "Audit"), filterForm(query, { user: "User", room: "Room" }), h("section.card", list)];
}

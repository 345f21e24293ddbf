// The first page: what deserves attention now.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count } from "../lib/format.js";
import { link, offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { gapRate, roomLevel, tiles } from "../parts/rooms.js";
import { gapTable, incidentTable } from "../parts/tables.js";
import { card, choices, figures, notice, pager } from "../parts/widgets.js";
import { welcome } from "../parts/welcome.js";

const ROWS = 25;
const ROOMS = 12;
const GAPS = 8;

export function queuePage({ query }) {
  const { paged = "" } = query;
  const offset = offsetOf(query);
  return live(async () => {
    const status = await get("status");
    if (status.ready && !status.judged) return welcome();
    const [queue, root, { gaps }] = await Promise.all([
      get("queue", { paged, offset, limit: ROWS }),
      roomLevel("", ROOMS),
      get("gaps", { limit: GAPS }),
    ]);
    const rows = incidentTable(queue.incidents, "Nothing needs attention.");
    return [
      figures(
        ["Paged", count(root.paged_incidents), root.paged_incidents ? "critical" : "good"],
        ["Open incidents", count(root.open_incidents)],
        ["Gaps an hour", gapRate(root)],
        ["Series", count(status.series)],
        ["Readings judged", compact(status.readings)],
      ),
      h("div.live", status.warnings.map((warning) => notice(warning))),
      h(
        "div.columns",
        card("Focus queue", [rows, pager(offset, ROWS, queue.total)], choices("paged", { "": "All", true: "Paged" }, paged)),
        card("Rooms", tiles(root), h("a.link", { href: link("rooms") }, "Browse")),
      ),
      card("Latest gaps", gapTable(gaps), h("a.link", { href: link("gaps") }, "See all")),
    ];
  });
}

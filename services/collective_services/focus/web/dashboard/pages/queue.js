// The first page: what deserves attention now.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count } from "../lib/format.js";
import { link } from "../lib/links.js";
import { live } from "../lib/live.js";
import { paged } from "../parts/paging.js";
import { gapRate, learnerNotice, tiles } from "../parts/rooms.js";
import { gapTable, incidentTable } from "../parts/tables.js";
import { card, choices, figures, leftOut, notice } from "../parts/widgets.js";
import { welcome } from "../parts/welcome.js";

const ROWS = 25;
const ROOMS = 12;
const GAPS = 8;

export function queuePage({ query }) {
  const { paged: hasPaged = "" } = query;
  return live(async () => {
    const [status, queue, root, { gaps, total }] = await Promise.all([
      get("status"),
      paged("queue", { paged: hasPaged }, ROWS),
      get("rooms/overview", { limit: ROOMS }),
      get("gaps", { limit: GAPS }),
    ]);
    // A user of one subtree is told no counts.
    if (status.ready && status.judged === 0) return welcome(status);
    const rows = incidentTable(queue.incidents, "Nothing needs attention.");
    const counts = [
      ["Paged", count(root.paged_incidents), root.paged_incidents ? "critical" : "good"],
      ["Open incidents", count(root.open_incidents)],
      ["Gaps an hour", gapRate(root)],
      ["Series", count(status.series ?? root.series_count)],
      "readings" in status && ["Readings judged", compact(status.readings)],
    ];
    return [
      figures(...counts.filter(Boolean)),
      h("div.live", status.warnings.map((warning) => notice(warning)), learnerNotice(root)),
      h(
        "div.columns",
        card("Focus queue", [rows, queue.pager], choices("paged", { "": "All", true: "Paged" }, hasPaged)),
        card("Rooms", tiles(root, root.more_children && `The worst ${ROOMS}`), h("a.link", { href: link("rooms") }, "Browse")),
      ),
      card("Latest gaps", [gapTable(gaps), leftOut(gaps.length, total, link("gaps"))]),
    ];
  });
}

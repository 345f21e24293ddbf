// The room tree, and one room in it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { link, offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { retireButton, silenceButton } from "../parts/actions.js";
import { gapRate, lastSegment, roomLevel, tiles, tree } from "../parts/rooms.js";
import { gapTable, incidentTable, seriesList } from "../parts/tables.js";
import { breadcrumbs, card, figures, heading } from "../parts/widgets.js";

const ROOMS = 48;
const SIBLINGS = 12;
const SERIES = 25;
const LATEST = 8;
const PERIOD_MS = 5000;

export function roomsPage({ query }) {
  const { room = "" } = query;
  const offset = offsetOf(query);
  const segments = room ? room.split("/") : [];
  const lineage = ["", ...segments.map((_, depth) => segments.slice(0, depth + 1).join("/"))];

  async function overview() {
    const [levels, queue, { gaps }] = await Promise.all([
      Promise.all(lineage.map((each) => roomLevel(each, each === room ? ROOMS : SIBLINGS))),
      get("queue", { room, limit: LATEST }),
      get("gaps", { room, limit: LATEST }),
    ]);
    const level = levels.at(-1);
    const all = (page) => h("a.link", { href: link(page, { room }) }, "See all");
    return h(
      "div.columns.sidebar",
      card("Tree", tree(levels, room), h("span.muted", "gaps/h")),
      h(
        "div.stack",
        figures(
          ["Gaps an hour", gapRate(level)],
          ["Open incidents", count(queue.total)],
          ["Paged", count(level.paged_incidents), level.paged_incidents ? "critical" : null],
          ["Series", count(level.series_count)],
        ),
        level.children.length > 0 && card("Rooms", tiles(level)),
        card("Open incidents", incidentTable(queue.incidents, "Nothing is open."), all("incidents")),
        room && (await seriesCard(room, offset)),
        card("Latest gaps", gapTable(gaps, room), all("gaps")),
      ),
    );
  }

  const buttons = room && [silenceButton({ room }), retireButton({ room })];
  return [heading(room && breadcrumbs(room), lastSegment(room) || "All rooms", buttons), live(overview, PERIOD_MS)];
}

async function seriesCard(room, offset) {
  const [list] = await seriesList({ room }, offset, SERIES, "No series.");
  return card("Series", list);
}

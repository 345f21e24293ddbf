// The room tree, and one room in it.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { link, linkWith } from "../lib/links.js";
import { live } from "../lib/live.js";
import { sees, user } from "../lib/session.js";
import { retireButton } from "../parts/actions.js";
import { gapRate, lastSegment, learnerNotice, tiles, tree } from "../parts/rooms.js";
import { silenceButton } from "../parts/silence.js";
import { gapTable, incidentTable, seriesList } from "../parts/tables.js";
import { breadcrumbs, card, empty, figures, heading, leftOut, notice } from "../parts/widgets.js";

const ROOMS = 48;
const ROOMS_MAX = 1000; // The API lists no more.
const SIBLINGS = 12;
const SERIES = 25;
const LATEST = 8;
const PERIOD_MS = 5000;

export function roomsPage({ query }) {
  const room = query.room?.replace(/^\/+|\/+$/g, "") || user.room;
  const shown = Math.min(Math.max(parseInt(query.rooms) || 0, ROOMS), ROOMS_MAX);
  const segments = room ? room.split("/") : [];
  const above = segments.map((_, depth) => segments.slice(0, depth).join("/")).filter(sees);

  async function overview() {
    const [level, queue, gaps, [series], ...levels] = await Promise.all([
      get("rooms/overview", { room, limit: shown }),
      get("queue", { room, limit: LATEST }),
      get("gaps", { room, limit: LATEST }),
      room ? seriesList({ room }, SERIES, "No series.").catch((error) => [notice(`The series cannot be listed: ${error.message}`)]) : [],
      ...above.map((each) => get("rooms/overview", { room: each, limit: SIBLINGS })),
    ]);
    const title = (buttons) => heading(room && breadcrumbs(room), lastSegment(level.room_name) || "All rooms", buttons);
    if (room && level.series_count === 0 && !gaps.total) return [title(), h("section.card", unknown(room))];
    const more = shown < ROOMS_MAX ? h("a.link", { href: linkWith({ rooms: 4 * shown }) }, "Show more") : "Search finds the rest.";
    const all = (page, filter) => link(page, { room, ...filter });
    const cards = [
      figures(
        ["Gaps an hour", gapRate(level)],
        ["Open incidents", count(queue.total)],
        ["Paged", count(level.paged_incidents), level.paged_incidents ? "critical" : null],
        ["Series", count(level.series_count)],
      ),
      level.children.length > 0 && card("Rooms", tiles(level, level.more_children && h("span", `The worst ${shown}. `, more))),
      card(
        "Open incidents",
        [incidentTable(queue.incidents, "Nothing is open."), leftOut(queue.incidents.length, queue.total, all("incidents", { state: "open" }))],
        h("a.link", { href: all("incidents") }, "With closed ones"),
      ),
      series && card("Series", series),
      card("Latest gaps", [gapTable(gaps.gaps, room), leftOut(gaps.gaps.length, gaps.total, all("gaps"))]),
    ];
    return [
      title(room && [silenceButton({ room }), retireButton({ room })]),
      learnerNotice(level),
      h("div.columns.sidebar", card("Tree", tree([...levels, level], room), h("span.muted", "gaps/h")), h("div.stack", cards)),
    ];
  }

  return live(overview, PERIOD_MS);
}

const unknown = (room) =>
  empty(`There is no room ${room}: no reading has named it. `, h("a.link", { href: link("search", { q: lastSegment(room) }) }, "Search for it"));

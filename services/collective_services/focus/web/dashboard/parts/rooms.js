// Rooms, coloured by their gap rate.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { compact, count, sum } from "../lib/format.js";
import { roomLink } from "../lib/links.js";
import { empty } from "./widgets.js";

// Gaps an hour for each series, so that a large room is not red merely for being large.
const TONES = [[3, "critical"], [1, "high"], [0.1, "medium"], [0.01, "low"], [0, "good"]];
const KNOWN_MAX = 1000;
const QUIET = { gaps_per_hour: 0, open_incidents: 0, paged_incidents: 0 };

/** A room with its children, worst first. Focus knows the rates; the learner, every room. */
export async function roomLevel(room, limit) {
  const [rates, known] = await Promise.all([
    get("rooms", { room, limit }),
    get("series/tree", { room, limit: KNOWN_MAX }).catch(() => ({ children: [] })),
  ]);
  const children = new Map(rates.children.map((child) => [child.room, child]));
  for (const child of known.children) children.set(child.room, { ...QUIET, ...children.get(child.room), ...child });
  const more_children = known.more_children || Math.max(children.size, rates.child_count) > limit;
  // A room whose size is not known is taken to be like its siblings.
  const usual_count = sum(known.children.map((child) => child.series_count)) / known.children.length;
  const shown = [...children.values()].slice(0, limit).map((child) => ({ ...child, usual_count }));
  return { ...rates, ...known, more_children, children: shown };
}

export const lastSegment = (room) => room.slice(room.lastIndexOf("/") + 1);
export const gapRate = (room) => compact(Math.round(room.gaps_per_hour * 10) / 10);

function toneOf(room) {
  const rate = room.gaps_per_hour / (room.series_count || room.usual_count || 1);
  return TONES.find(([least]) => rate >= least)[1];
}

export function tiles(level) {
  const tile = (room) =>
    h(
      `a.tile.${toneOf(room)}`,
      { href: roomLink(room.room), title: room.room },
      h("span.strong", lastSegment(room.room_name ?? room.room), room.kind && ` · ${room.kind}`),
      h("small", `${gapRate(room)} gaps/h`, room.series_count && ` · ${compact(room.series_count)} series`),
      h("small", room.open_incidents ? `${count(room.open_incidents)} open, ${count(room.paged_incidents)} paged` : "nothing open"),
    );
  if (!level.children.length) return empty("No rooms yet.");
  return [h("div.tiles", level.children.map(tile)), h("footer.row.spread.muted", legend(), unlisted(level))];
}

/** `levels` are those from the root down to the room `chosen`, whose branch is the open one. */
export function tree([level, ...deeper], chosen) {
  const branch = (room) =>
    h(
      "li",
      h(
        `a.${toneOf(room)}`,
        { href: roomLink(room.room), "aria-current": room.room === chosen && "page" },
        h("span", lastSegment(room.room_name ?? room.room)),
        h("small", gapRate(room)),
      ),
      room.room === deeper[0]?.room && tree(deeper, chosen),
    );
  const isCutOff = deeper.length && !level.children.some(({ room }) => room === deeper[0].room);
  const shown = isCutOff ? [...level.children, deeper[0]] : level.children;
  return h("ul.tree", shown.map(branch), unlisted(level) && h("li.muted", unlisted(level)));
}

const unlisted = (level) => level.more_children && "Search finds the rest";

function legend() {
  const swatch = ([least, tone]) => h(`span.swatch.${tone}`, { title: `From ${least} gaps an hour for each series` });
  return h("span.legend", "Fewer gaps", [...TONES].reverse().map(swatch), "more");
}

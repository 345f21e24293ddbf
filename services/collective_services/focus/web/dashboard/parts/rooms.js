// Rooms, coloured by their gaps an hour for each series, so that a large room is not red for being large.

import { h } from "../lib/dom.js";
import { compact, count } from "../lib/format.js";
import { roomLink } from "../lib/links.js";
import { empty, notice } from "./widgets.js";

const TONES = [[3, "critical"], [1, "high"], [0.1, "medium"], [0.01, "low"], [0, "good"]];

export const lastSegment = (room) => room.slice(room.lastIndexOf("/") + 1);
export const gapRate = (room) => compact(Math.round(room.gaps_per_hour * 10) / 10);

const toneOf = ({ gaps_per_series: rate }) => (rate == null ? "plain" : TONES.find(([least]) => rate >= least)[1]);

export const learnerNotice = (level) =>
  level.series_count === null && notice("The learner does not answer, so only rooms that have had gaps are listed, without their sizes or colours.");

/** `level` is an answer of `rooms/overview`, and `rest` leads to the rooms that it left out. */
export function tiles(level, rest) {
  const tile = (room) =>
    h(
      `a.tile.${toneOf(room)}`,
      { key: room.room, href: roomLink(room.room), title: room.room },
      h("span.strong", lastSegment(room.room_name), room.kind && ` · ${room.kind}`),
      h("small", `${gapRate(room)} gaps/h`, room.series_count !== null && ` · ${compact(room.series_count)} series`),
      h("small", room.open_incidents ? `${count(room.open_incidents)} open, ${count(room.paged_incidents)} paged` : "nothing open"),
    );
  if (!level.children.length) return empty("No rooms to show.");
  return [h("div.tiles", level.children.map(tile)), h("footer.row.spread.muted", legend(), rest)];
}

/** `levels` are those from the root down to the room `chosen`, whose branch is the open one. */
export function tree([level, ...deeper], chosen) {
  const branch = (room) =>
    h(
      "li",
      { key: room.room },
      h(
        `a.${toneOf(room)}`,
        { href: roomLink(room.room), "aria-current": room.room === chosen && "page" },
        h("span", lastSegment(room.room_name)),
        h("small", gapRate(room)),
      ),
      room.room === deeper[0]?.room && tree(deeper, chosen),
    );
  const isCutOff = deeper.length && !level.children.some(({ room }) => room === deeper[0].room);
  const shown = isCutOff ? [...level.children, deeper[0]] : level.children;
  return h("ul.tree", shown.map(branch), level.more_children && h("li.muted", "and calmer rooms"));
}

function legend() {
  const swatch = ([least, tone]) => h(`span.swatch.${tone}`, { title: `From ${least} gaps an hour for each series` });
  return h("span.legend", "Fewer gaps", [...TONES].reverse().map(swatch), "more");
}

// Rooms, labels and series that hold some words, or the series that matchers select.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { link, roomLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { seriesList } from "../parts/tables.js";
import { card, heading, leftOut, notice, seriesName, table } from "../parts/widgets.js";

const ROWS = 50;
const MATCHES = 100;
const PERIOD_MS = 60000;
// A room may be named `cpu=0`, so only a quoted value makes a matcher.
const MATCHER = /(=|=~|!~)\s*"/;
const LABEL = /^([a-z_]\w*)=(\S+)$/i;

export function searchPage({ query: { q = "" } }) {
  return live(() => (MATCHER.test(q) ? byMatchers(q) : byWords(q)), PERIOD_MS);
}

async function byMatchers(match) {
  const { series, total } = await get("series/matching", { match, limit: MATCHES });
  const rows = table(series, [["Series", (each) => seriesName(each), "wide"]], "No series has those labels. Unlike words, a matcher's value must be exact.");
  return [heading(null, `${count(total)} series with ${match}`), card("Series", [rows, leftOut(series.length, total)])];
}

async function byWords(q) {
  const [[list, total], found] = await Promise.all([
    seriesList({ q }, ROWS, "No room or event type holds that text."),
    q && get("search", { q }).catch((error) => error),
  ]);
  const others = found instanceof Error ? notice(`Rooms and labels cannot be searched: ${found.message}`) : found && roomsAndLabels(found, q);
  return [heading(null, q ? `Results for “${q}”` : "Every series"), others, card("Series", list, h("span.muted", count(total)))];
}

/** A room's name holds most labels' values, but not their names: words cannot find `job=node`. */
function roomsAndLabels({ rooms, more_rooms, labels: found, more_labels }, q) {
  const typed = q.match(LABEL)?.slice(1);
  const labels = typed && !found.length ? [typed] : found;
  const room = (each) => h("a.link", { href: roomLink(each.room) }, each.room, each.room_name !== each.room && ` (${each.room_name})`);
  const label = ([name, value]) => `${name}=${JSON.stringify(value)}`;
  const section = (title, links, hasMore) =>
    links.length > 0 && card(title, [h("p.row.padded.links", links), hasMore && h("footer.muted", `The first ${links.length}. Add a word for others.`)]);
  return [
    section("Rooms", rooms.map(room), more_rooms),
    section("Labels", labels.map(label).map((text) => h("a.link", { href: link("search", { q: text }) }, text)), more_labels),
  ];
}

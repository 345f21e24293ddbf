// What was grouped with what at a time, and what differs from another time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, localTime, seconds } from "../lib/format.js";
import { linkWith, offsetOf } from "../lib/links.js";
import { live } from "../lib/live.js";
import { groupName } from "../parts/groups.js";
import { breadcrumbs, card, choices, empty, heading, pager, seriesName, table, timestamp } from "../parts/widgets.js";

const GROUPS = 20;
const PERIOD_MS = 15000;
const KINDS = { "": "All", coalition: "Coalitions", incident: "Incidents" };
const COLUMNS = [
  ["Series", (each) => seriesName(each)],
  ["Since", (each) => timestamp(each.since), "muted"],
  ["Why", (each) => each.cause, "wide"],
];

export function historyPage({ query }) {
  const { at, since, room, kind = "" } = query;
  const offset = offsetOf(query);

  async function groups() {
    const { groups, total } = await get("history/groups", { at, room, kind, offset, limit: GROUPS });
    if (!total) return h("section.card", empty(at ? "Nothing was grouped at that time." : "Nothing is grouped now."));
    const group = (each) =>
      h("section.card", h("header.row.spread", h("h2", groupName(each)), `${count(each.member_count)} series`), table(each.members, COLUMNS));
    return [groups.map(group), pager(offset, GROUPS, total)];
  }

  async function difference() {
    const found = await get("history/difference", { since, until: at, room, kind });
    const side = (title, rows, total) => card(title, table(rows, [["Group", groupName], ...COLUMNS], "None."), count(total));
    return [side("Joined", found.joined, found.joined_total), side("Left", found.left, found.left_total)];
  }

  const controls = [timeForm(query), choices("kind", KINDS, kind)];
  return [heading(room && breadcrumbs(room), "History", controls), h("div.stack", live(since ? difference : groups, PERIOD_MS))];
}

function timeForm(query) {
  const field = (name, label) => {
    const value = Number.isFinite(seconds(query[name])) && localTime(query[name]).slice(0, 19).replace(" ", "T");
    return h("label.row", label, h("input", { type: "datetime-local", step: 1, name, value }));
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const times = [...new FormData(event.target)].map(([name, local]) => [name, local && new Date(local).toISOString()]);
    location.assign(linkWith({ ...Object.fromEntries(times), offset: null }));
  };
  return h("form.row", { onsubmit }, field("at", "At"), field("since", "Compared with"), h("button", "Show"));
}

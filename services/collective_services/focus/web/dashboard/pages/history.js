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
  ["Why it joined", (each) => (each.isAsAbove ? h("span.muted", "The same.") : each.cause), "wide"],
];

export function historyPage({ query }) {
  const { at, since, room, kind = "" } = query;
  const offset = offsetOf(query);

  async function groups() {
    const { groups, total } = await get("history/groups", { at, room, kind, offset, limit: GROUPS });
    if (!total) return h("section.card", empty(at ? "Nothing was grouped at that time." : "Nothing is grouped now."));
    const group = (each) => {
      const header = h("header.row.spread", h("h2", groupName(each)), tally(each.members, each.member_count));
      return h("section.card", header, table(marked(each.members), COLUMNS));
    };
    return [groups.map(group), pager(offset, GROUPS, total)];
  }

  async function difference() {
    const found = await get("history/difference", { since, until: at, room, kind });
    const side = (title, rows, total) => card(title, table(marked(rows), [["Group", groupName], ...COLUMNS], "None."), tally(rows, total));
    return [side("Joined", found.joined, found.joined_total), side("Left", found.left, found.left_total)];
  }

  const controls = [timeForm(query), choices("kind", KINDS, kind)];
  return [heading(room && breadcrumbs(room), "History", controls), h("div.stack", live(since ? difference : groups, PERIOD_MS))];
}

const tally = (rows, total) => h("span.muted", rows.length < total && `The first ${rows.length} of `, `${count(total)} series`);

/** Series that joined together have one cause, which is shown once. */
const marked = (rows) =>
  rows.map((row, index) => ({ ...row, isAsAbove: ["group_id", "cause"].every((key) => row[key] === rows[index - 1]?.[key]) }));

function timeForm(query) {
  const shown = (name) => Number.isFinite(seconds(query[name])) && localTime(query[name]).slice(0, 19).replace(" ", "T");
  const field = (name, label) => h("label.row", label, h("input", { type: "datetime-local", step: 1, name, value: shown(name) }));
  // A field holds whole seconds, so one that was left alone keeps the address's finer time.
  const moment = (name, local) => (+new Date(local) === +new Date(shown(name)) ? query[name] : new Date(local).toISOString());
  const onsubmit = (event) => {
    event.preventDefault();
    const times = [...new FormData(event.target)].map(([name, local]) => [name, local && moment(name, local)]);
    location.assign(linkWith({ ...Object.fromEntries(times), offset: null }));
  };
  return h("form.row", { onsubmit }, field("at", "At"), field("since", "Compared with"), h("button", "Show"));
}

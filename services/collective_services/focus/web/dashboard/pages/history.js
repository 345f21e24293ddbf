// What was grouped with what at a time, and what changed between two times.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { live } from "../lib/live.js";
import { user } from "../lib/session.js";
import { actionButton } from "../parts/dialog.js";
import { filterForm } from "../parts/filters.js";
import { groupName } from "../parts/groups.js";
import { paged } from "../parts/paging.js";
import { about, breadcrumbs, card, choices, empty, heading, leftOut, seriesName, table, timestamp } from "../parts/widgets.js";

const GROUPS = 10;
const ROWS = 100;
const PERIOD_MS = 15000;
const KINDS = { "": "All", coalition: "Coalitions", incident: "Incidents" };
const ABOUT = "Series are grouped in a coalition while they move together, and in an incident while they are off together. Give a time to see the groups as they were, or two to see what changed.";
const COLUMNS = [
  ["Series", (each) => seriesName(each)],
  ["Since", (each) => timestamp(each.since), "muted"],
  ["Why it joined", (each) => (each.isAsAbove ? h("span.muted", "The same.") : each.cause), "wide"],
];

export function historyPage({ query }) {
  const { at, since, room, kind = "" } = query;

  async function groups() {
    const { groups, pager } = await paged("history/groups", { at, room, kind }, GROUPS);
    if (!groups.length) return h("section.card", empty(at ? "Nothing was grouped at that time." : "Nothing is grouped now."));
    const group = (each) => {
      const header = h("header.row.spread", h("h2", groupName(each), each.kind === "coalition" && ` in ${each.members[0].room}`), tally(each.member_count));
      return h("section.card", { key: each.group_id }, header, table(marked(each.members), COLUMNS), leftOut(each.members.length, each.member_count));
    };
    return [groups.map(group), pager];
  }

  async function side(title, name) {
    const options = { key: `${name}_offset`, totalOf: (found) => found[`${name}_total`] };
    const found = await paged("history/difference", { since, until: at, room, kind }, ROWS, options);
    const period = h("span.muted", "From ", timestamp(found.since), " to ", found.until ? timestamp(found.until) : "now", ": ", tally(options.totalOf(found)));
    return card(title, [table(marked(found[name]), [["Group", groupName], ...COLUMNS], "None."), found.pager], period);
  }

  const difference = () => Promise.all([side("Joined", "joined"), side("Left", "left")]);
  return [
    heading(room && breadcrumbs(room), "History", [choices("kind", KINDS, kind), !user.room && verifyButton()]),
    about(ABOUT),
    filterForm(query, { room: "Room" }, { at: "At", since: "Compared with" }),
    h("div.stack", live(since ? difference : groups, PERIOD_MS)),
  ];
}

const tally = (total) => h("span.muted", `${count(total)} series`);

/** Series that joined together have one cause, which is shown once. */
const marked = (rows) =>
  rows.map((row, index) => ({ ...row, isAsAbove: ["group_id", "cause"].every((key) => row[key] === rows[index - 1]?.[key]) }));

const verifyButton = () =>
  actionButton({
    label: "Verify",
    role: "read",
    effect: "Checks that no stored record was altered, and that replaying them gives the present groups. It changes nothing.",
    act: () => get("history/verify"),
    result: ({ intact, last, fault }) => (intact ? `The history is intact, up to record ${count(last)}.` : `The history is damaged: ${fault.problem}`),
  });

// Memberships of coalitions and incidents.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { incidentLink, link } from "../lib/links.js";
import { table, timestamp } from "./widgets.js";

export function groupName({ kind, group_id }) {
  const name = `${kind} ${group_id}`;
  return kind === "incident" ? h("a.link", { href: incidentLink(group_id) }, name) : name;
}

/** The groups that a series has been in. */
export async function stayTable(series, limit) {
  const { memberships } = await get("history/series", { ...series, limit: limit + 1 });
  const then = ({ since }) => h("a.link", { href: link("history", { at: since, room: series.room }) }, timestamp(since));
  const rows = table(memberships.slice(0, limit), [
    ["Group", groupName],
    ["Since", then],
    ["Until", (each) => (each.until ? timestamp(each.until) : "now"), "muted"],
    ["Why", (each) => [each.cause, each.end_cause && h("small", each.end_cause)], "wide"],
  ], "It has been in no coalition or incident.");
  return [rows, memberships.length > limit && h("footer.muted", `The latest ${limit}. History has earlier ones.`)];
}

// The small pieces from which pages are made.

import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { link, linkWith, roomLink, seriesLink } from "../lib/links.js";
import { sees } from "../lib/session.js";
import { localTime, now, seconds } from "../lib/time.js";

const BAR_PIXELS = 56;

/** `tone` is a severity, or one of good, accent and plain. */
export const badge = (text, tone = text) => h(`span.badge.${tone}`, text);
export const empty = (...text) => h("p.empty", ...text);
export const notice = (text, tone = "medium") => h(`p.notice.${tone}`, text);

export const card = (title, content, controls) =>
  h("section.card", { key: title, "aria-label": title }, h("header.row.spread", h("h2", title), controls), content);

/** Takes [label, figure, tone] for each; the tone is optional. */
export const figures = (...items) =>
  h("dl.figures", items.map(([label, figure, tone]) => h("div", h("dt", label), h("dd", { class: tone }, figure))));

const keyOf = (row) => row.action_id ?? row.gap_id ?? row.digest ?? row.id ?? (row.event_type ? `${row.room} ${row.event_type}` : row.incident_id ?? row.name);

/** A column is [heading, row => content, class]; the class is optional. On a phone, each cell shows its heading. */
export function table(rows, columns, whenEmpty) {
  if (!rows.length) return empty(whenEmpty);
  const head = columns.map(([heading, , kind]) => h("th", { class: kind }, heading));
  const cells = (row) => columns.map(([heading, cell, kind]) => h("td", { class: kind, "data-heading": heading }, cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("div.scrolls", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/** Says what a list has left out, if anything, and where the rest is. */
export const leftOut = (shown, total, href) =>
  shown < total && h("footer.row.spread.muted", `${shown} of ${total.toLocaleString("en")}`, href && h("a.link", { href }, "See all"));

export function bar(share, tone, label) {
  const width = Math.round(BAR_PIXELS * Math.min(share, 1));
  const rect = (width) => h("rect", { width, height: 6, rx: 3 });
  return h(`span.bar.${tone}`, h("svg", { width: BAR_PIXELS, height: 6 }, rect(BAR_PIXELS), rect(width)), label);
}

/** Links that set the query's `key`. `options` maps its values to their labels. */
export function choices(key, options, chosen, alsoChanged = { offset: null }) {
  const choice = ([value, label]) =>
    h("a", { href: linkWith({ [key]: value, ...alsoChanged }), "aria-current": value === chosen && "true" }, label);
  return h("nav.choices", { "aria-label": key }, Object.entries(options).map(choice));
}

export function timestamp(moment) {
  return h("time", { title: new Date(seconds(moment) * 1000).toISOString() }, localTime(moment));
}

export function ago(moment) {
  const age = now() - seconds(moment);
  return h("time", { title: localTime(moment) }, age < -1 ? `in ${duration(-age)}` : `${duration(age)} ago`);
}

export function breadcrumbs(room) {
  const segments = room ? room.split("/") : [];
  const crumb = (name, index) => {
    const path = segments.slice(0, index + 1).join("/");
    return h("a", { href: sees(path) && roomLink(path) }, name);
  };
  return h("nav.crumbs", { "aria-label": "Rooms above" }, h("a", { href: link("rooms") }, "All rooms"), segments.map(crumb));
}

/** People know `pods/namespace=shop/workload=cart/http_requests` as "shop cart", so that leads. */
export function roomTitle(room) {
  const segments = room.split("/");
  const values = segments.filter((each) => each.indexOf("=") > 0).map((each) => each.slice(each.indexOf("=") + 1));
  if (!values.length) return h("span.strong", room);
  const others = segments.filter((each) => each.indexOf("=") <= 0);
  return h("span", { title: room }, h("span.strong", values.join(" · ")), " ", h("span.muted", others.join(" ")));
}

/** A link to a series, named as seen from the room `within`. */
export function seriesName(series, within = "", range = {}) {
  const path = within ? series.room.slice(within.length + 1) : series.room;
  const name = [path && h("span.muted", `${path}/`), h("span.strong", series.name ?? series.event_type)];
  return h("a", { href: seriesLink(series, range) }, name);
}

/** The top of a page: a small line, the title under it, and controls at the side. */
export const heading = (above, title, controls) =>
  h("header.row.spread", h("div", above, h("h1", title)), h("div.row", controls));

/** What a page is for, under its heading. */
export const about = (text) => h("p.story.muted", text);

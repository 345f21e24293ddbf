// What is wrong with the system itself, and why: NATS, the services, refused input and missed pages.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent, sum, words } from "../lib/format.js";
import { incidentLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { now, seconds } from "../lib/time.js";
import { verdict } from "../parts/pulse.js";
import { refusalTable } from "../parts/refusals.js";
import { about, badge, bar, card, figures, heading, notice, table } from "../parts/widgets.js";

const SERVICES = ["sensor", "predictor", "comparator", "focus", "learner"];
const NEARLY_FULL = 0.8;

export function healthPage() {
  return [heading(null, "Health"), live(async () => health(await get("status")))];
}

function health(status) {
  const { nats, warnings, judged, judged_until, totals = {}, undelivered = {}, limits = {}, missed_pages = [] } = status;
  const system = ["System", ...verdict(status)];
  const notices = h("div.live", warnings.map((warning) => notice(warning, nats === "ok" ? "medium" : "critical")));
  const refused = status.refusals.filter((each) => each.is_ongoing);
  const refusals = refused.length > 0 && card("Being refused", refusalTable(refused));
  if (!nats) return [figures(system), notices, refusals, about("Other details concern every room, so they need rights in all of them.")];
  return [
    figures(
      system,
      ["Backlog", nats === "ok" ? totalBacklog(status) : "–"],
      ["Judged up to", judged_until ? `${duration(Math.max(now() - seconds(judged_until), 0))} ago` : "–"],
      ["Readings judged", count(judged)],
      ["Waiting to be delivered", count(sum(Object.values(undelivered)))],
    ),
    notices,
    missed_pages.length > 0 && card("Pages that never arrived", missedTable(missed_pages)),
    refusals,
    h("div.columns", h("div.stack", card("Services", serviceTable(status)), card("Limits", limitTable(limits))), card("Totals", totalTable(status.services, totals))),
  ];
}

/** A row for each replica, and one for the shards of a service that nobody works on. */
const rowsOf = ({ services, stopped }) =>
  SERVICES.flatMap((name) => {
    const idle = stopped.find((each) => each.name === name);
    // A replica that is starting or stuck reports the backlog that is counted for its shards too.
    const replicas = services.filter((each) => each.name === name).map((each) => (idle && !each.ready ? { ...each, backlog: null } : each));
    return idle ? [...replicas, idle] : replicas;
  });

function totalBacklog(status) {
  const isCounted = status.stopped.every((each) => each.is_counted);
  return `${isCounted ? "" : "At least "}${count(sum(rowsOf(status).map((each) => each.backlog ?? 0)))}`;
}

function serviceTable(status) {
  const isSeen = status.nats === "ok";
  const nats = { name: "NATS", state: isSeen ? badge("working", "good") : badge(status.nats === "silent" ? "not answering" : "unreachable", "critical") };
  return table([nats, ...rowsOf(status)], [
    ["Service", (each) => each.name, "strong"],
    ["State", (each) => each.state ?? (isSeen ? stateOf(each) : badge("unknown", "plain"))],
    ["Address", (each) => each.url, "wide muted"],
    ["Process", (each) => each.pid, "number muted"],
    ["Shards", (each) => each.shards?.join(", ")],
    ["Backlog", (each) => isSeen && each.backlog != null && backlogOf(each), "number"],
  ]);
}

function stateOf({ id, shards, ready }) {
  if (!id) return badge("down", "critical");
  if (!shards.length) return badge("standby", "plain");
  return ready ? badge("working", "good") : badge("not working yet", "medium");
}

const backlogOf = ({ backlog, backlog_unit = "messages", is_counted = true }) => `${is_counted ? "" : "at least "}${count(backlog)} ${backlog_unit}`;

const missedTable = (missed) =>
  table(missed.map((each) => ({ ...each, id: `to ${each.receiver}` })), [
    ["Receiver", (each) => each.receiver ?? "None matched", "strong"],
    ["Pages", (each) => count(each.count), "number"],
    ["Why", (each) => each.error, "wide"],
    ["For example", (each) => h("a.link", { href: incidentLink(each.incident_id) }, each.room || "an incident")],
  ]);

function limitTable(limits) {
  const share = ({ used, max }) => bar(used / max, used >= NEARLY_FULL * max ? "high" : "accent", percent(used / max));
  return table(Object.entries(limits), [
    ["Limit", ([name]) => words(name), "wide"],
    ["Used", ([, { used, max }]) => `${count(used)} of ${count(max)}`, "number"],
    ["", ([, limit]) => share(limit)],
  ], "No focus replica is active.");
}

function totalTable(services, totals) {
  const refused = sum(services.flatMap((each) => Object.values(each.rejected)));
  return table([["input refused since the services started", refused], ...Object.entries(totals)], [
    ["What", ([name]) => words(name), "wide"],
    ["Count", ([, number]) => count(number), "number"],
  ]);
}

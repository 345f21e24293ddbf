// The services, their backlog, and how near the limits are.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent, sum, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { seconds } from "../lib/time.js";
import { badge, bar, card, figures, heading, notice, table } from "../parts/widgets.js";

const SERVICES = ["sensor", "predictor", "comparator", "focus", "learner"];
const NEARLY_FULL = 0.8;

export function healthPage() {
  return [heading(null, "Health"), live(async () => health(await get("status")))];
}

function health({ ready, services, warnings, judged, judged_until, totals = {}, undelivered = {}, limits = {} }) {
  const refused = {};
  for (const [reason, number] of services.flatMap((each) => Object.entries(each.rejected))) {
    refused[reason] = (refused[reason] ?? 0) + number;
  }
  return [
    figures(
      ["System", ready ? "Ready" : "Not ready", ready ? "good" : "critical"],
      ["Backlog, in messages", count(sum(services.map((each) => each.backlog)))],
      ["Judged up to", judged_until ? `${duration(Date.now() / 1000 - seconds(judged_until))} ago` : "–"],
      ["Readings judged", count(judged)],
      ["Waiting to be delivered", count(sum(Object.values(undelivered)))],
    ),
    h("div.live", warnings.map((warning) => notice(warning))),
    h(
      "div.columns",
      h("div.stack", card("Services", serviceTable(services)), card("Limits", limitTable(limits))),
      h(
        "div.stack",
        card("Refused since the sensor started", tally(refused, "Reason", "Nothing was refused.")),
        card("Totals", tally(totals, "What", "Nothing yet.")),
      ),
    ),
  ];
}

function serviceTable(services) {
  const replicas = SERVICES.flatMap((name) => {
    const running = services.filter((each) => each.name === name);
    return running.length ? running : [{ name }];
  });
  return table(replicas, [
    ["Service", (each) => each.name, "strong"],
    ["State", stateOf],
    ["Address", (each) => each.url, "wide muted"],
    ["Process", (each) => each.pid, "number muted"],
    ["Shards", (each) => each.shards?.join(", ")],
    ["Backlog", (each) => count(each.backlog), "number"],
  ]);
}

function stateOf({ shards, ready }) {
  if (!shards) return badge("down", "critical");
  if (!shards.length) return badge("standby", "plain");
  return ready ? badge("working", "good") : badge("starting", "medium");
}

function limitTable(limits) {
  const share = ({ used, max }) => bar(used / max, used >= NEARLY_FULL * max ? "high" : "accent", percent(used / max));
  return table(Object.entries(limits), [
    ["Limit", ([name]) => words(name), "wide"],
    ["Used", ([, { used, max }]) => `${count(used)} of ${count(max)}`, "number"],
    ["", ([, limit]) => share(limit)],
  ], "No focus replica is active.");
}

const tally = (numbers, title, whenEmpty) =>
  table(Object.entries(numbers), [
    [title, ([name]) => words(name), "wide"],
    ["Count", ([, number]) => count(number), "number"],
  ], whenEmpty);

// Predictors' track records: all of them, the most trusted first, or one in full.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, percent, reading, value } from "../lib/format.js";
import { link } from "../lib/links.js";
import { live } from "../lib/live.js";
import { paged } from "../parts/paging.js";
import { about, badge, bar, card, figures, heading, seriesName, table, timestamp } from "../parts/widgets.js";

const ROWS = 50;
const ABOUT = "People and agents who say what a series will read earn a track record. Brier is better when lower, and a skill above 0 beats the built-in forecast.";
const TONES = { calibrated: "good", overconfident: "high", underconfident: "medium", unknown: "plain" };

const share = (number) => (number === null ? value(null) : percent(number));
const score = (number) => (number === null ? value(null) : number.toFixed(2));
const recordLink = ({ predictor, room }, text) => h("a.strong", { href: link("predictors", { predictor, room }) }, text);

const SCORES = [
  ["Trust", (each) => bar(each.trust, "accent", score(each.trust))],
  ["Settled", (each) => count(each.settled), "number"],
  ["Hit rate", (each) => share(each.hit_rate), "number"],
  ["Confidence", (each) => share(each.confidence), "number"],
  ["Calibration", (each) => badge(each.calibration, TONES[each.calibration])],
  ["Brier", (each) => score(each.brier), "number"],
  ["Skill", (each) => score(each.skill), "number"],
];

export function predictorsPage({ query }) {
  const { predictor, room } = query;
  const within = room && h("span.muted", `In ${room}`);
  if (predictor) return [heading(within, predictor), h("div.stack", live(() => trackRecord(predictor, room)))];
  const list = live(async () => {
    const { predictors, pager } = await paged("predictors", { room }, ROWS);
    const columns = [["Predictor", (each) => recordLink(each, each.predictor), "wide"], ...SCORES];
    return [table(predictors, columns, "No prediction has had an outcome."), pager];
  });
  return [heading(within, "Predictors"), about(ABOUT), h("section.card", list)];
}

async function trackRecord(predictor, room) {
  const record = await get(`predictors/${encodeURIComponent(predictor)}`, { room });
  const overall = figures(
    ["Trust", score(record.trust)],
    [record.unanswered ? `Settled (${count(record.unanswered)} unanswered)` : "Settled", count(record.settled)],
    ["Hit rate", share(record.hit_rate)],
    ["Brier", score(record.brier)],
    ["Interval score", value(record.interval_score)],
    ["Skill", score(record.skill)],
    ["Bias", value(record.bias)],
  );
  const calibration = table(record.by_confidence, [
    ["It said", (each) => bar(each.confidence, "accent", percent(each.confidence))],
    ["It hit", (each) => bar(each.hit_rate, "accent", percent(each.hit_rate))],
    ["Settled", (each) => count(each.settled), "number"],
  ], "Nothing has settled.");
  const rooms = [["Room", (each) => recordLink(each, each.room), "wide"], ...SCORES];
  return [
    overall,
    card("Calibration", calibration, badge(record.calibration, TONES[record.calibration])),
    card("By subtree", table(record.subtrees, rooms, "It has predicted in no room below this one.")),
    card("Worst gaps", missTable(record.worst_gaps)),
  ];
}

function missTable(misses) {
  return table(misses, [
    ["Time", (each) => timestamp(each.ts), "muted"],
    ["Series", (each) => seriesName(each), "wide"],
    ["Actual", (each) => reading(each.actual), "number strong"],
    ["Predicted", (each) => value(each.predicted), "number"],
    ["Interval", ({ lower, upper }) => (lower ?? upper) !== null && `${value(lower)} to ${value(upper)}`, "number muted"],
    ["Stated chance", (each) => percent(each.probability ?? each.confidence), "number"],
  ], "No misses.");
}

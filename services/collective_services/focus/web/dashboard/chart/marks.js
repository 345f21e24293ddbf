// What is marked on a chart: gaps, change events, and an incident's span and account.
// Marks are elements, so the style sheet colours them and their text can be read aloud.

import { h } from "../lib/dom.js";
import { rangeText, reading, value } from "../lib/format.js";
import { localTime } from "../lib/time.js";

const isNumber = Number.isFinite;

export function drawMarks(plot, figure) {
  const { gaps, changes, account } = figure;
  const place = placer(plot);
  const marks = [
    account && accountMarks(place, figure),
    gaps.map((gap) => gapMarks(place, gap)),
    changes.map(({ ts, kind, text }) => place(h("div.change", h("span", { title: text }, kind)), [ts, ts])),
  ];
  plot.over.querySelector(".marks")?.remove();
  plot.over.prepend(h("div.marks", marks));
}

/** A function that stretches an element over two times and two values. One that is missing is the chart's edge. */
function placer(plot) {
  const { x, y } = plot.scales;
  const share = (given, { min, max }, missing) => (isNumber(given) ? (given - min) / (max - min) : missing);
  return (element, [since, until], [lower, upper] = []) => {
    const insets = [1 - share(upper, y, 1), 1 - share(until, x, 1), share(lower, y, 0), share(since, x, 0)];
    element.style.inset = insets.map((inset) => `${100 * Math.max(inset, -1)}%`).join(" ");
    return element;
  };
}

/** A gap without a number, such as a silence, has only its rule. */
function gapMarks(place, { ts, kind, severity, actual, predicted, lower, upper }) {
  const shown = (given) => (given === null ? null : value(given, actual - predicted));
  const range = rangeText(shown(lower), shown(upper));
  const parts = [`${localTime(ts)}: ${kind}`, actual !== null && `read ${reading(actual)}`, predicted !== null && `expected ${shown(predicted)}`];
  const title = [...parts, range && `tolerated ${range}`].filter(Boolean).join(", ");
  return [
    place(h(`div.rule.${severity}`), [ts, ts]),
    isNumber(lower) && isNumber(upper) && place(h("div.whisker"), [ts, ts], [lower, upper]),
    isNumber(actual) && place(h(`div.dot.gap.${severity}`, { title }), [ts, ts], [actual, actual]),
  ];
}

/** The story's own numbers, in the story's own words. */
function accountMarks(place, { account, gaps, since, until, newest }) {
  const { span, ts, actual, predicted, lower, upper, words } = account;
  // If the forecast had followed the fault, the story's range did not hold from the first gap on.
  const hadMoved = gaps.some((gap) => gap.ts >= account.since && gap.ts < ts && isNumber(predicted) && (predicted < (gap.lower ?? predicted) || predicted > (gap.upper ?? predicted)));
  const off = [hadMoved ? ts : account.since, account.until ?? newest];
  const range = rangeText(words.lower, words.upper);
  const expected = isNumber(predicted) ? `Expected ${words.predicted}${range && ` (${range})`}` : `Tolerated ${range}`;
  // The two labels face away from each other.
  const isHigh = actual > [predicted, upper, lower].find(isNumber);
  const edge = (isHigh ? [lower, predicted, upper] : [upper, predicted, lower]).find(isNumber);
  const label = (text, isAbove) => {
    const element = h("span", { class: isAbove ? "above" : "below" }, text);
    element.style.translate = `${(-100 * (ts - since)) / (until - since)}%`; // keeps it within the chart
    return element;
  };
  const isInView = ts >= since && ts <= until;
  return [
    place(h("div.span"), [span[0], span[1] ?? newest]),
    (isNumber(lower) || isNumber(upper)) && place(h("div.tolerated"), off, [lower, upper]),
    isNumber(predicted) && place(h("div.expected"), off, [predicted, predicted]),
    isInView && isNumber(edge) && place(h("div.said", label(expected, !isHigh)), [ts, ts], [edge, edge]),
    isInView && isNumber(actual) && place(h("div.dot.read.said", label(`Read ${words.actual}`, isHigh)), [ts, ts], [actual, actual]),
  ];
}

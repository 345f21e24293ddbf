// A figure's lines and axes, in uPlot's terms. index.html loads the library.

import { compact, reading, value } from "../lib/format.js";
import { colour } from "../lib/theme.js";
import { DAY_SECONDS, localTime, offsetSeconds } from "../lib/time.js";
import { drawMarks } from "./marks.js";

const HEIGHT_PIXELS = 340;
const TICK_PIXELS = 90;
const CHARACTER_PIXELS = 7.5;
const LABEL_CHARS_MAX = 14;
const TICK_SECONDS = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 10800, 21600, 43200, ...[1, 2, 7, 14, 30, 91, 365].map((days) => days * DAY_SECONDS)];
export const OVERLAY_COLOURS = ["good", "medium", "violet", "low", "pink"];

/** `onZoom` gets [since, until] after a drag, and null after a double click. */
export function drawPlot(element, figure, onZoom) {
  const lines = linesOf(figure);
  const place = (label) => 1 + lines.findIndex((line) => line.id === label);
  const band = (name, opacity) => ({ series: [place(`${name} upper`), place(`${name} lower`)], fill: colour("accent", opacity) });
  const options = {
    width: element.clientWidth,
    height: HEIGHT_PIXELS,
    padding: [12, 28, 0, 0],
    scales: { x: { time: false, range: [figure.since, figure.until] }, y: { range: (_, low, high) => valueRange(figure, low, high) } },
    axes: [timeAxis(), valueAxis(figure.own)],
    series: [{ label: "Time", value: (_, ts) => (ts == null ? "–" : localTime(ts)) }, ...lines.map((line) => line.options)],
    bands: [band("Forecast", 0.17), band("Ahead", 0.08)],
    cursor: { y: false, drag: { setScale: false, dist: 5 }, bind: { dblclick: () => () => onZoom(null) }, dataIdx: nearestReading },
    hooks: {
      draw: [(plot) => drawMarks(plot, figure)],
      setSelect: [(plot) => plot.select.width && onZoom([0, plot.select.width].map((x) => plot.posToVal(plot.select.left + x, "x")))],
    },
  };
  return new uPlot(options, uPlot.join(lines.map((line) => [line.ts, line.values])), element);
}

/** Puts the cursor so many points further on. It starts at the newest reading. */
export function moveCursor(plot, points) {
  const [times, readings] = plot.data;
  const from = plot.cursor.idx ?? readings.findLastIndex((each) => each != null) - points;
  const to = Math.min(Math.max(from + points, 0), times.length - 1);
  plot.setCursor({ left: plot.valToPos(times[to], "x"), top: 0 });
}

function linesOf({ own, forecast, ahead, earlier, others }) {
  const line = (id, ts, values, options) => ({ id, ts, values, options: { label: id, points: { show: false }, ...options } });
  const readings = ({ name, unit, states, ts, actual }, options) =>
    line(name, ts, actual, {
      value: (_, given) => (given == null ? "–" : `${states?.[given] ?? reading(given)} ${unit}`.trim()),
      ...(states && { paths: uPlot.paths.stepped({ align: 1 }) }),
      ...options,
    });
  const banded = (name, { ts, predicted, lower, upper }, dash) => {
    const text = (plot, given, place, row) => {
      if (given == null) return "–";
      const [low, high] = [1, 2].map((next) => plot.data[place + next][row]);
      return `${value(given, high - low)} (${value(low, high - low)} to ${value(high, high - low)})`;
    };
    const edge = { width: 0, stroke: "transparent", class: "unlisted" };
    return [
      line(name, ts, predicted, { stroke: colour("accent"), dash, value: text, class: predicted.length ? null : "unlisted" }),
      line(`${name} lower`, ts, lower, edge),
      line(`${name} upper`, ts, upper, edge),
    ];
  };
  // An overlay in another unit has a scale of its own, so only its shape compares.
  const overlay = (each, at) => {
    const isAlike = each.unit === own.unit && each.unit && !each.states;
    const label = isAlike ? each.name : `${each.name} (own scale)`;
    return readings(each, { label, stroke: colour(OVERLAY_COLOURS[at]), scale: isAlike ? "y" : `overlay ${at}` });
  };
  return [
    readings(own, { stroke: colour("text"), width: 1.25, points: { show: own.ts.length < 50, size: 4 } }),
    ...banded("Forecast", forecast),
    ...banded("Ahead", ahead, [4, 4]),
    ...(earlier ? [readings(earlier, { stroke: colour("muted", 0.7) })] : []),
    ...others.map(overlay),
  ];
}

/** Lines have different times, so each shows its own point nearest to the cursor, if it reaches that far. */
function nearestReading(plot, place, row) {
  const [times, values] = [plot.data[0], plot.data[place]];
  const before = values.findLastIndex((each, at) => at <= row && each !== undefined);
  const after = values.findIndex((each, at) => at >= row && each !== undefined);
  if (before < 0 || after < 0) return row;
  return times[row] - times[before] <= times[after] - times[row] ? before : after;
}

/** Wide enough for the lines, and for the numbers of the gaps and of the account. */
function valueRange({ own, gaps, account }, low, high) {
  if (own.states) return [-0.5, own.states.length - 0.5];
  const marked = [...gaps, account ?? {}].flatMap(({ actual, predicted, lower, upper }) => [actual, predicted, lower, upper]);
  const numbers = [low, high, ...marked].filter(Number.isFinite);
  if (!numbers.length) return [0, 1];
  const [least, most] = [Math.min(...numbers), Math.max(...numbers)];
  const margin = 0.12 * (most - least || Math.abs(most) || 1);
  return [least - margin, most + margin];
}

function axis(options) {
  const rule = { stroke: colour("line", 0.7), width: 1 };
  const font = `12px ${getComputedStyle(document.body).fontFamily}`;
  return { stroke: colour("muted"), font, labelFont: font, grid: rule, ticks: { ...rule, size: 4 }, ...options };
}

/** Ticks are placed and named in the page's zone, which uPlot's own time axis gets wrong where clocks change. */
function timeAxis() {
  const splits = (plot, _, since, until) => {
    const least = ((until - since) * TICK_PIXELS) / plot.width;
    const step = TICK_SECONDS.find((each) => each >= least) ?? least;
    const first = Math.ceil((since + offsetSeconds(since)) / step) * step - offsetSeconds(since);
    return Array.from({ length: Math.max(0, Math.floor((until - first) / step) + 1) }, (_, at) => first + at * step);
  };
  const values = (_, ticks) =>
    ticks.map((ts) => localTime(ts).split(" ")).map(([day, time], at, all) => {
      const clock = ticks[1] - ticks[0] < 60 ? time : time.slice(0, 5);
      return day === all[at - 1]?.[0] ? clock : `${clock}\n${day}`;
    });
  return axis({ splits, values, size: 44 });
}

function valueAxis({ unit, states }) {
  const number = (tick, step) => (Math.abs(tick) >= 1e5 && step >= Math.abs(tick) / 100 ? compact(tick) : value(tick, step));
  const values = (_, ticks) => ticks.map((tick) => (states ? states[tick].slice(0, LABEL_CHARS_MAX) : number(tick, ticks[1] - ticks[0])));
  const size = (_, labels) => 16 + CHARACTER_PIXELS * Math.max(2, ...(labels ?? []).map((label) => label.length));
  return axis({ values, size, ...(unit && { label: unit, labelSize: 20 }), ...(states && { splits: () => states.map((_, at) => at) }) });
}

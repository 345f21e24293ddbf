// What a chart shows, as plain data. Times are epoch seconds, and values are in the unit that is shown.

import { get } from "../lib/api.js";
import { scaled, unitOf } from "../lib/format.js";
import { DAY_SECONDS, seconds } from "../lib/time.js";

export const COMPARISONS = { day: ["Yesterday", DAY_SECONDS], week: ["Last week", 7 * DAY_SECONDS] };
const POINTS = 1500;
const GAPS_MAX = 300;
const EVENTS_MAX = 100;
const AHEAD_SHARE = 0.15;
const AHEAD_POINTS = 30;
const AHEAD_TIMEOUT_MS = 1500; // The readings do not wait long for a predictor that is down.
const MISSED_READINGS = 5; // After so many, the line has a hole.
// These may judge a counter's total. All other kinds judge its rate.
export const KINDS_AS_SENT = ["limit", "projected", "mismatch"];

/**
 * `series` from `since`, and without `until` up to its newest reading and a forecast beyond.
 * `account` is what an incident's story says of it, and `others` are series to overlay.
 * With `totals`, a counter is drawn as it was sent, and not as rates.
 */
export async function fetchFigure({ series, since, until, compare, account, totals, others = [] }) {
  const lacks = [];
  const optional = (what, call) =>
    call.catch((error) => {
      if (error.status !== 404) lacks.push(`${what} is missing: ${error.message}`);
    });
  const historyOf = ({ room, event_type }, range) => get("series/history", { room, event_type, ...range, totals, points: POINTS });
  const [history, { gaps, total }, { events }, ...overlaid] = await Promise.all([
    historyOf(series, { since, until }),
    get("gaps", { ...series, since, until, limit: GAPS_MAX }),
    get("events", { room: series.room, since, until, limit: EVENTS_MAX }),
    ...others.map((each) => optional(each.event_type, historyOf(each, { since, until }))),
  ]);
  const newest = Math.max(since + 1, history.until, account?.lastTs ?? 0, ...gaps.map((gap) => seconds(gap.ts)));
  const aheadSeconds = AHEAD_SHARE * (newest - since);
  const end = until ?? newest + aheadSeconds;
  const [label, shift] = COMPARISONS[compare] ?? [];
  const horizon = { ...series, horizon_seconds: end - (history.last_ts ?? end), points: AHEAD_POINTS };
  const [ahead, earlier] = await Promise.all([
    horizon.horizon_seconds > 0 && !history.is_total && optional("The forecast ahead", get("forecast", horizon, AHEAD_TIMEOUT_MS)),
    shift && optional(label, historyOf(series, { since: since - shift, until: end - shift })),
  ]);
  const own = lineOf(history);
  if (!own.ts.length) lacks.push("History holds no readings of this series for this time.");
  if (earlier && !lineOf(earlier).ts.length) lacks.push(`History holds no readings for ${label.toLowerCase()}.`);
  return {
    since,
    until: end,
    newest,
    own,
    forecast: forecastOf(history, account),
    ahead: aheadOf(ahead?.points ?? [], history.scale),
    earlier: earlier && !own.states ? { ...lineOf(earlier, shift), name: label } : null,
    others: overlaid.filter(Boolean).map((each) => ({ ...lineOf(each), name: `${each.room_name}/${each.name}` })),
    gaps: gaps.map((gap) => gapOf(gap, history)),
    gapTotal: total,
    // A change in a room below this one is not about this series.
    changes: events.filter((event) => event.room.length <= series.room.length).map((event) => ({ ...event, ts: seconds(event.ts) })),
    account,
    readings: history.points_in_range,
    points: history.ts.length,
    lacks,
  };
}

/** A series of states is drawn as the places of its states in `states`. */
function lineOf(history, shift = 0) {
  const about = { name: history.name, unit: unitOf(history) };
  if (!history.ts.length && history.states.ts.length) {
    const states = [...new Set(history.states.text)].sort();
    return { ...about, states, ts: history.states.ts, actual: history.states.text.map((text) => states.indexOf(text)) };
  }
  const { ts, actual } = withHoles(history, ["actual"]);
  return { ...about, ts: ts.map((each) => each + shift), actual };
}

/** Columns of a history, with a null wherever readings were missed. */
function withHoles(history, fields) {
  const { ts, cadence_seconds: cadence, nature } = history;
  const thinnedSeconds = ts.length < history.points_in_range ? (4 * (ts.at(-1) - ts[0])) / POINTS : 0;
  const longest = cadence && nature !== "on_change" ? Math.max(MISSED_READINGS * cadence, thinnedSeconds) : Infinity;
  const column = (values, hole) => values.flatMap((each, row) => (ts[row] - ts[row - 1] > longest ? [hole(row), each] : [each]));
  const columns = fields.map((field) => [field, column(history[field], () => null)]);
  return { ts: column(ts, (row) => (ts[row - 1] + ts[row]) / 2), ...Object.fromEntries(columns) };
}

/** While a series is off, its forecast follows the fault. What judged it is the account, which is drawn instead. */
function forecastOf(history, account) {
  const { ts, ...columns } = withHoles(history, ["predicted", "lower", "upper"]);
  const isOff = (row) => account?.hasRange && ts[row] >= account.since && ts[row] <= (account.until ?? Infinity);
  const kept = Object.entries(columns).map(([field, values]) => [field, values.map((each, row) => (isOff(row) ? null : each))]);
  return { ts, ...Object.fromEntries(kept) };
}

function aheadOf(points, scale) {
  const column = (field) => points.map((point) => scaled(point[field], scale));
  return { ts: points.map((point) => seconds(point.ts)), predicted: column("predicted"), lower: column("lower"), upper: column("upper") };
}

/** A counter's totals and rates never share an axis, so a gap that may be in the other has only its time. */
function gapOf(gap, { scale, is_rate, is_total }) {
  const isOnAxis = !(KINDS_AS_SENT.includes(gap.kind) ? is_rate : is_total);
  const numbers = ["actual", "predicted", "lower", "upper"].map((field) => [field, isOnAxis ? scaled(gap[field], scale) : null]);
  return { kind: gap.kind, severity: gap.severity, ts: seconds(gap.ts), ...Object.fromEntries(numbers) };
}

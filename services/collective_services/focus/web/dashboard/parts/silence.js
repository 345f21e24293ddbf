// Making a silence, and saying what one covers.

import { get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, exactDuration } from "../lib/format.js";
import { localTime } from "../lib/time.js";
import { actionButton, field, input, select, signature } from "./dialog.js";

const LENGTH_UNITS = { hours: "hours", minutes: "minutes", days: "days" };
const UNIT_SECONDS = { hours: 3600, minutes: 60, days: 86400 };
const REPEATS = { "": "Once", daily: "Daily", weekly: "Weekly" };
const EXAMPLES = 3;

export function scopeText({ room, event_type, match }) {
  const place = event_type ? `${event_type} in ${room}` : room && `${room} and all below it`;
  return match ? `${match}${place ? ` in ${place}` : ""}` : place;
}

export const windowText = ({ starts, duration_seconds, repeat, timezone }) =>
  `For ${exactDuration(duration_seconds)} from ${localTime(starts, timezone).slice(0, 16)} ${timezone}${repeat ? `, ${repeat}` : ""}`;

export const findMatches = ({ room, event_type, match }) => get("series/matching", { room, event_type, match, limit: EXAMPLES });

export function matchesText({ total, series }) {
  if (!total) return "It matches no series now.";
  const names = series.map(({ room, event_type }) => `${room}/${event_type}`).join(", ");
  return `It matches ${count(total)} series: ${names}${total > series.length ? ` and ${count(total - series.length)} more` : ""}.`;
}

/** `scope` is a room, and an event type if only one series is meant. Without one, the dialog asks. */
export function silenceButton(scope) {
  const scopeOf = ({ room, match }) => scope ?? { room, match };

  async function preview(answers) {
    const { room, match } = scopeOf(answers);
    if (!room && !match) return "Give a room, matchers or both.";
    const found = await findMatches(scopeOf(answers));
    const zone = answers.timezone ?? `${found.timezone}, the room's zone`;
    return [h("p", matchesText(found)), h("p", `The start and any repeats are in ${zone}.`)];
  }

  return actionButton({
    label: scope ? "Silence" : "New silence",
    effect: `Holds back pages${scope ? ` for ${scopeText(scope)}` : ""}. Gaps and incidents are still recorded.`,
    fields: () => [!scope && scopeFields(), windowFields(), signature()],
    preview,
    act: ({ length, unit, ...answers }) => post("silences", { ...scope, ...answers, duration_seconds: length * UNIT_SECONDS[unit] }),
    result: (silence) => `Silenced ${scopeText(silence)}. ${windowText(silence.window)}.${silence.warning ? ` But ${silence.warning}.` : ""}`,
  });
}

const scopeFields = () => [input("Room", "room"), input("Matchers", "match", { placeholder: 'namespace="shop"' })];

function windowFields() {
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value }));
  const length = input("For", "length", { type: "number", value: 1, min: 0.01, step: "any", required: "" });
  return [
    h("div.pair", input("From (now, if empty)", "starts", { type: "datetime-local" }), field("Repeat", select("repeat", REPEATS))),
    h("div.pair", length, field("Unit", select("unit", LENGTH_UNITS))),
    input("Timezone (the room's, if empty)", "timezone", { list: "zones" }),
    h("datalist", { id: "zones" }, zones),
  ];
}

// What an operator can do, and the record of what was done.

import { post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration, localTime, TIME_ZONE } from "../lib/format.js";
import { incidentLink, roomLink } from "../lib/links.js";
import { actionButton, field, select } from "./dialog.js";
import { badge, seriesName, table, timestamp } from "./widgets.js";

const INCIDENT_ACTIONS = {
  acknowledge: ["Acknowledge", "Tells others that someone is on it. The incident stays open."],
  expect: ["Mark as expected", "Closes the incident. The same pattern in these series will not page again."],
  accept: ["Accept new level", "Closes the incident, and takes the present level as normal."],
  dismiss: ["Dismiss", "Closes the incident, and changes nothing else."],
};
const VERDICTS = {
  real: ["Real", "This deserved a page. Its series will page sooner, and their siblings a little sooner."],
  noise: ["Noise", "This did not deserve a page. Its series will page later. Limits that you set still page."],
};
const DONE = {
  acknowledge: "Acknowledged",
  expect: "Marked as expected",
  accept: "Accepted the new level",
  dismiss: "Dismissed",
  verdict: "Judged",
  silence: "Silenced",
  retire: "Retired",
  note: "An agent's note on",
};
const DURATIONS = { 3600: "1 hour", 14400: "4 hours", 43200: "12 hours", 86400: "1 day", 604800: "1 week" };
const REPEATS = { "": "Once", daily: "Daily", weekly: "Weekly" };

export function incidentButtons({ incident_id, state, acknowledged, storm_id }) {
  const leadsStorm = storm_id === incident_id;
  const offered = state === "closed" && !leadsStorm ? ["expect"] : Object.keys(INCIDENT_ACTIONS);
  return offered
    .filter((action) => action !== "acknowledge" || !acknowledged)
    .map((action) => {
      const [label, own] = INCIDENT_ACTIONS[action];
      const effect = leadsStorm ? `${own} This applies to every incident of the storm.` : own;
      const act = (answers) => post(`incidents/${incident_id}/${action}`, answers);
      return actionButton({ label, effect, act, fields: signature, isPrimary: action === "acknowledge" });
    });
}

/** The verdict that stands has no button: it is undone in the table of actions. */
export function verdictButtons({ incident_id, verdict: standing }) {
  return Object.entries(VERDICTS)
    .filter(([verdict]) => verdict !== standing)
    .map(([verdict, [label, effect]]) => {
      const act = (answers) => post(`incidents/${incident_id}/verdict`, { ...answers, verdict });
      return actionButton({ label, effect, act, fields: signature });
    });
}

/** `scope` is a room, and an event type if only one series is meant. */
export function silenceButton(scope) {
  return actionButton({
    label: "Silence",
    effect: `Holds back pages for ${nameOf(scope)}. Gaps and incidents are still recorded.`,
    fields: () => [
      field("From (now, if empty)", h("input", { name: "starts", type: "datetime-local" })),
      field("For", select("duration_seconds", DURATIONS)),
      field("Repeat", select("repeat", REPEATS)),
      signature(),
    ],
    act: (answers) => post("silences", { ...scope, ...answers, timezone: TIME_ZONE }),
  });
}

export function retireButton(scope) {
  return actionButton({
    label: "Retire",
    effect: `Stops judging ${nameOf(scope)}, until this is undone under Silences.`,
    fields: signature,
    act: (answers) => post("retirements", { ...scope, ...answers }),
  });
}

/** Without `showsTarget`, the actions are taken to be those of the incident on the page. */
export function actionTable(actions, whenEmpty, showsTarget = true) {
  const what = (action) => [
    h("span.strong", DONE[action.action], action.verdict && ` ${action.verdict}`),
    showsTarget && [" ", target(action)],
    action.window && h("small", windowText(action.window)),
    action.warning && h("small", `When it was made: ${action.warning}`),
    action.comment && h("small", action.comment),
  ];
  return table(actions, [
    ["Time", (action) => timestamp(action.ts), "muted"],
    ["Action", what, "wide"],
    ["By", (action) => action.by],
    ["", undoing, "number"],
  ], whenEmpty);
}

function undoing({ action_id, refused, undone }) {
  if (refused) return h("span", { title: refused }, badge("refused", "plain"));
  if (undone) return badge("undone", "plain");
  return actionButton({ label: "Undo", effect: "Takes this action back.", act: () => remove(`actions/${action_id}`) });
}

function target(action) {
  if (action.incident_id) return h("a.link", { href: incidentLink(action.incident_id) }, "an incident");
  if (action.match) return [action.room, action.event_type, action.match].filter(Boolean).join(" ");
  return action.event_type ? seriesName(action) : h("a.link", { href: roomLink(action.room) }, action.room);
}

const windowText = ({ starts, duration_seconds, repeat }) =>
  `For ${duration(duration_seconds)} from ${localTime(starts).slice(0, 16)}${repeat ? `, ${repeat}` : ""}`;

const nameOf = ({ room, event_type }) => (event_type ? `${event_type} in ${room}` : `${room} and all below it`);

function signature() {
  const remember = (event) => (localStorage.operator = event.target.value);
  return [
    field("Comment", h("input", { name: "comment", maxlength: 500, autocomplete: "off" })),
    field("Your name", h("input", { name: "by", maxlength: 100, value: localStorage.operator, onchange: remember })),
  ];
}

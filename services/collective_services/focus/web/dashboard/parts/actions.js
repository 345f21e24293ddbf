// What an operator can do to an incident, and the record of what was done.

import { post, remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { incidentLink, roomLink } from "../lib/links.js";
import { sees } from "../lib/session.js";
import { actionButton, nameField, signature } from "./dialog.js";
import { scopeText, windowText } from "./silence.js";
import { badge, seriesName, table, timestamp } from "./widgets.js";

const INCIDENT_ACTIONS = {
  acknowledge: ["Acknowledge", "Tells others that someone is on it. The incident stays open."],
  expect: ["Mark as expected", "Closes the incident. A repeat in these series pages only if it is over twice as large or long. Limits that you set still page."],
  accept: ["Accept new level", "Closes the incident, and takes the present level as normal. Limits that you set still hold."],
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
  tune: "Tuned",
  note: "An agent's note on",
};

const doneText = ({ action, verdict }) => [DONE[action], verdict].filter(Boolean).join(" ");
const resultOf = (action) => `${doneText(action)}${action.warning ? `, but ${action.warning}` : ""}. It can be undone under Actions.`;

export function incidentButtons(incident) {
  const { incident_id, state, acknowledged, storm_id, has_level, actions } = incident;
  const leadsStorm = storm_id === incident_id;
  const isOpen = state === "open" || leadsStorm;
  const isExpected = actions.some((each) => each.action === "expect" && !each.undone && !each.refused);
  const isOffered = { acknowledge: isOpen && !acknowledged, expect: isOpen || !isExpected, accept: isOpen && has_level, dismiss: isOpen };
  return Object.entries(INCIDENT_ACTIONS)
    .filter(([action]) => isOffered[action])
    .map(([action, [label, own]]) => {
      const effect = leadsStorm ? `${own} This applies to every incident of the storm.` : own;
      const act = (answers) => post(`incidents/${incident_id}/${action}`, answers);
      return actionButton({ label, effect, act, fields: signature, result: resultOf, isPrimary: action === "acknowledge" });
    });
}

/** The verdict that stands has no button: it is undone in the table of actions. */
export function verdictButtons({ incident_id, verdict: standing }) {
  return Object.entries(VERDICTS)
    .filter(([verdict]) => verdict !== standing)
    .map(([verdict, [label, effect]]) => {
      const act = (answers) => post(`incidents/${incident_id}/verdict`, { ...answers, verdict });
      return actionButton({ label, effect, act, fields: signature, result: resultOf });
    });
}

/** `scope` is a room, and an event type if only one series is meant. */
export function retireButton(scope) {
  return actionButton({
    label: "Retire",
    effect: `Stops judging ${scopeText(scope)}, until this is undone under Silences.`,
    fields: signature,
    act: (answers) => post("retirements", { ...scope, ...answers }),
    result: ({ warning }) => `Retired ${scopeText(scope)}${warning ? `, but ${warning}` : ""}.`,
  });
}

/** What an action was. `incidentId` is that of the page, which needs no naming. */
export const actionText = (action, incidentId) => [
  h("span.strong", doneText(action)),
  action.incident_id !== incidentId && [" ", target(action)],
  action.window && h("small", windowText(action.window)),
  ["priority", "sensitivity"].map((key) => action[key] && h("small", `${key}: ${action[key]}`)),
  action.comment && h("small", action.comment),
];

/** `more` adds a line to an action's row. */
export function actionTable(actions, whenEmpty, { incidentId, more } = {}) {
  const what = (action) => [
    actionText(action, incidentId),
    more?.(action),
    action.warning && h("small", `When it was made: ${action.warning}`),
    action.refused && h("small", `Refused: ${action.refused}`),
    action.undone && h("small", "Undone ", action.undone_by && `by ${action.undone_by} `, "at ", timestamp(action.undone)),
  ];
  return table(actions, [
    ["Time", (action) => timestamp(action.ts), "muted"],
    ["Action", what, "wide"],
    ["State", stateOf],
    ["By", (action) => action.by],
    ["", (action) => !action.refused && !action.undone && sees(action.room ?? "") && undoButton(action), "number"],
  ], whenEmpty);
}

function stateOf({ refused, undone, silence_state }) {
  if (refused || undone) return badge(refused ? "refused" : "undone", "plain");
  return silence_state && badge(silence_state, silence_state === "holding" ? "accent" : "plain");
}

function undoButton(action) {
  const subject = action.incident_id ? action.headline ?? action.room : scopeText(action);
  const what = `“${doneText(action)}: ${subject}”${action.by ? `, by ${action.by}` : ""}`;
  return actionButton({
    label: "Undo",
    effect: `Takes back ${what}.`,
    fields: nameField,
    act: (answers) => remove(`actions/${action.action_id}`, answers),
    result: `Took back ${what}.`,
  });
}

function target(action) {
  const { incident_id, room, headline } = action;
  if (incident_id) return h("a.link", { href: incidentLink(incident_id) }, [room, headline ?? "a forgotten incident"].filter(Boolean).join(": "));
  if (action.match) return scopeText(action);
  if (!room) return "these rooms, among others";
  return action.event_type ? seriesName(action) : h("a.link", { href: roomLink(room) }, room);
}

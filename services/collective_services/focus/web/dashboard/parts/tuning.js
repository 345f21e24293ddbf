// Changes a room's priority or sensitivity, after showing what that would have done over its history.

import { get, post } from "../lib/api.js";
import { h, update } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { live } from "../lib/live.js";
import { localTime, pageZone } from "../lib/time.js";
import { actionTable } from "./actions.js";
import { actionButton, field, input, select, signature } from "./dialog.js";
import { card, notice } from "./widgets.js";

const PREVIEW_TIMEOUT_MS = 300000;
const PRIORITIES = { "": "Leave as it is", high: "High", normal: "Normal", low: "Low", never: "Never pages" };
const EFFECT = "Applies to the room and all below it, over the settings file, from the next incident on. Limits that you set still page.";

// The server makes one preview at a time.
let previewing = Promise.resolve();

/** `latest` gives the page's incident. */
export function tuningCard(latest) {
  return live(async () => {
    const incident = await latest();
    const rooms = [...new Set([incident.lead.room, incident.room].filter(Boolean))];
    const { room, priority, sensitivity, actions } = await get("tunings", { room: rooms[0] });
    const standing = h("p.story.padded", `${room} has the priority “${priority}” and the sensitivity ${sensitivity}.`);
    return card("Tuning", [standing, actions.length > 0 && actionTable(actions)], tuneButton(rooms));
  });
}

function tuneButton(rooms) {
  let shown;
  const changeOf = ({ room, priority, sensitivity }) => ({ room, priority, sensitivity });
  const isShown = (answers) => shown?.key === JSON.stringify(changeOf(answers));

  function fields() {
    shown = null;
    return [
      field("Room", select("room", Object.fromEntries(rooms.map((room) => [room, room])))),
      field("Priority", select("priority", PRIORITIES)),
      input("Sensitivity: 2 reports departures half the size", "sensitivity", { type: "number", min: 0.01, max: 100, step: "any", placeholder: "Leave as it is" }),
      signature(),
    ];
  }

  async function preview(answers) {
    if (!isShown(answers)) shown = previewOf(changeOf(answers));
    return shown;
  }

  function act(answers) {
    if (!answers.priority && !answers.sensitivity) throw new Error("Choose a priority or a sensitivity.");
    if (!isShown(answers) || shown.ariaBusy) throw new Error("Nothing was changed yet. Confirm once you have seen the preview.");
    return post("tunings", answers);
  }

  const result = ({ room, warning }) => `Tuned ${room}${warning ? `, but ${warning}` : ""}. It can be undone under Tuning.`;
  return actionButton({ label: "Tune", effect: EFFECT, fields, preview, act, result });
}

/** An element that fills itself in, so that no earlier answer stands beside other fields. */
function previewOf(change) {
  const key = JSON.stringify(change);
  if (!change.priority && !change.sensitivity) return h("p", { key }, "Choose a change, to see what it would have done.");
  const element = h("div.stack", { key, "aria-busy": "true" }, h("p", "Replaying the room's history with and without the change…"));
  previewing = previewing.then(async () => {
    await new Promise(requestAnimationFrame);
    if (!element.isConnected) return;
    const failed = (error) => notice(`There is no preview: ${error.message}`);
    update(element, await get("tunings/preview", change, PREVIEW_TIMEOUT_MS).then(outcome, failed));
    element.ariaBusy = null;
  });
  return element;
}

function outcome({ covered, pages, gaps, notes }) {
  const { readings, series, since, until } = covered;
  const replayed = `Replayed ${plural(readings, "reading")} of ${count(series)} series, from ${localTime(since)} to ${localTime(until)} (${pageZone()})`;
  return [differences("Pages", pages), differences("Gaps", gaps), h("p.muted", `${[replayed, ...notes].join("; ")}.`)];
}

function differences(title, found) {
  const moved = ["sooner", "later"].filter((way) => found[`${way}_count`]).map((way) => `, ${count(found[`${way}_count`])} of them ${way}`);
  const summary = h("p", h("span.strong", `${title}: `), `${count(found.before)} as it is, ${count(found.after)} with the change`, moved, ".");
  return h("div", summary, ["gained", "lost"].map((side) => listed(side, found[side], found[`${side}_count`], title === "Pages")));
}

function listed(side, findings, total, isOpen) {
  const line = ({ ts, room, event_type, what }) => h("p", h("span.muted", `${localTime(ts)} `), `${[room, event_type].filter(Boolean).join("/")}: ${what}`);
  const rest = total > findings.length && h("p.muted", `and ${count(total - findings.length)} earlier`);
  return total > 0 && h("details", { open: isOpen && "" }, h("summary", `${count(total)} ${side}`), findings.map(line), rest);
}

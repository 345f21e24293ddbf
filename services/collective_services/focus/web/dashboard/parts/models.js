// The versions of a series' model.

import { get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { value, words } from "../lib/format.js";
import { actionButton } from "./dialog.js";
import { badge, notice, table, timestamp } from "./widgets.js";

// The last rollback that was stored, but that the predictor had not carried out by its answer.
let queued;

const serving = (version) => (version ? `Version ${version} is serving.` : "The online model, with which every series starts, is serving.");

function originOf(origin) {
  if (!origin) return "its own readings";
  return [origin.peer ? `peer ${origin.peer}` : "sibling", origin.room].filter(Boolean).join(", ");
}

export async function modelTable(series) {
  const { versions, active_version } = await get("models", series);
  const keyOf = (version) => JSON.stringify([series, version]);
  const rollBack = ({ version }) =>
    actionButton({
      label: "Roll back",
      effect: `Withdraws version ${version}, and goes back to the model that it replaced. Refits pause for a week.`,
      act: () => post("models/rollback", { ...series, version }),
      result: (answer) => {
        if (answer.queued) queued = keyOf(version);
        return `${answer.queued ? "Queued: the predictor has yet to roll it back." : "Rolled back."} ${serving(answer.active_version)}`;
      },
    });
  const rows = table(versions, [
    ["Version", (each) => each.version],
    ["Model", (each) => each.summary ?? each.family, "wide"],
    ["From", (each) => originOf(each.origin), "muted"],
    ["State", (each) => badge(words(each.state), each.state === "active" ? "good" : "plain")],
    ["Error", (each) => value(each.error), "number"],
    ["Before", (each) => value(each.incumbent_error), "number muted"],
    ["Fitted up to", (each) => timestamp(each.ts), "muted"],
    ["", (each) => each.state === "active" && rollBack(each)],
  ], "No other model has been learned.");
  const waiting = queued === keyOf(active_version) && notice(`Queued: version ${active_version} is rolled back as soon as the predictor catches up.`);
  return [waiting, rows, h("footer.muted", serving(active_version))];
}

// The versions of a series' model.

import { get, post } from "../lib/api.js";
import { value, words } from "../lib/format.js";
import { actionButton } from "./dialog.js";
import { badge, table, timestamp } from "./widgets.js";

function originOf(origin) {
  if (!origin) return "its own readings";
  return origin.peer ? `peer ${origin.peer}, ${origin.room}` : `sibling ${origin.room}`;
}

export async function modelTable(series) {
  const { versions } = await get("models", series);
  const rollBack = ({ version }) =>
    actionButton({
      label: "Roll back",
      effect: `Withdraws version ${version}, and goes back to the model that it replaced.`,
      act: () => post("models/rollback", { ...series, version }),
    });
  return table(versions, [
    ["Version", (each) => each.version],
    ["Model", (each) => each.summary ?? each.family, "wide"],
    ["From", (each) => originOf(each.origin), "muted"],
    ["State", (each) => badge(words(each.state), each.state === "active" ? "good" : "plain")],
    ["Error", (each) => value(each.error), "number"],
    ["Before", (each) => value(each.incumbent_error), "number muted"],
    ["Fitted up to", (each) => timestamp(each.ts), "muted"],
    ["", (each) => each.state === "active" && rollBack(each)],
  ], "The series has only the online model with which every series starts.");
}

// What agents have written on an incident.

import { remove } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { actionButton } from "./dialog.js";
import { badge, card, table, timestamp } from "./widgets.js";

export function notesCard(notes) {
  const removal = ({ action_id }) =>
    actionButton({
      label: "Remove",
      effect: "Takes this note off the incident.",
      act: () => remove(`actions/${action_id}`),
      result: "The note is removed.",
    });
  const rows = table(notes, [
    ["Time", (note) => timestamp(note.ts), "muted"],
    ["From", (note) => [badge(note.source, "medium"), " ", note.by]],
    ["Note", (note) => note.text, "wide"],
    ["", removal, "number"],
  ]);
  return card("Agents' notes", rows, h("span.muted", "Nobody has checked these"));
}

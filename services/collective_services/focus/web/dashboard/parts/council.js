// What each persona of the council makes of an incident.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { percent, words } from "../lib/format.js";
import { link } from "../lib/links.js";
import { actionButton, field, input, select } from "./dialog.js";
import { badge, bar, card, table } from "./widgets.js";

const TONES = { likely: "accent", possible: "medium", unlikely: "plain" };

export function councilCard({ cause, conclusive, share, findings }) {
  const rows = table(findings, [
    ["Persona", (each) => words(each.persona), "strong"],
    ["Position", (each) => badge(each.position, TONES[each.position])],
    ["Confidence", (each) => bar(each.confidence, TONES[each.position], each.confidence.toFixed(2))],
    ["Finding", (each) => each.text, "wide"],
  ]);
  return card("Council", rows, h("span.muted", conclusive ? `${percent(share)} of the vote for ${words(cause)}` : "No conclusion"));
}

/** Without an incident, the council takes the top of the queue. */
export function askButton(incident_id) {
  return actionButton({
    label: "Ask the council",
    effect: `Asks each persona about ${incident_id ? "this incident" : "the incident at the top of the queue"}, and posts the answers in the Lounge.`,
    fields: () => [
      input("Question (optional)", "question", { maxlength: 1000 }),
      field("Rounds", select("debate", { "": "One", true: "Two: they answer each other" })),
    ],
    act: (answers) => post("council", { ...answers, incident_id, publish: true }),
    result: () => ["The answers are in the ", h("a.link", { href: link("lounge") }, "Lounge"), "."],
  });
}

// What each persona of the council makes of an incident.

import { h } from "../lib/dom.js";
import { percent, words } from "../lib/format.js";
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

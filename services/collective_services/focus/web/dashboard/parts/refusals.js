// The subjects whose input was refused. Their NATS publishers are not told.

import { h } from "../lib/dom.js";
import { count, duration, words } from "../lib/format.js";
import { table } from "./widgets.js";

export const refusalTable = (refusals) =>
  table(refusals.toSorted((a, b) => a.subject.localeCompare(b.subject)), [
    ["Subject", ({ subject, detail }) => [h("span.strong", subject), h("small", detail)], "wide"],
    ["Reason", (each) => words(each.reason)],
    ["Count", (each) => count(each.count), "number"],
    ["Latest", (each) => `${duration(each.seconds_ago)} ago`, "number muted"],
  ]);

// Other deployments: how far each is trusted and why, what they offer, and rooms that moved.

import { get, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { incidentLink, offsetOf, roomLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { actionButton, field } from "../parts/dialog.js";
import { ago, badge, bar, card, empty, heading, pager, table } from "../parts/widgets.js";

const ROWS = 50;
const CHANGES_SHOWN = 15;
const TONES = { ACCEPT: "good", REQUALIFY: "medium", UNKNOWN: "plain", REJECT: "critical", integrated: "good", rolled_back: "high" };
const alone = () =>
  empty("This deployment has no peers. Give it a key with ", h("code", "collective peers init"), ", and pair it with another.");

export function peersPage({ query }) {
  const offset = offsetOf(query);
  const content = live(async () => {
    const overview = await get("peers");
    if (!overview.peers.length) return h("section.card", alone());
    const { offers, total } = await get("peers/offers", { offset, limit: ROWS });
    return [
      card(`Peers of ${overview.name}`, peerTable(overview.peers)),
      card("Offers", [offerTable(offers), pager(offset, ROWS, total)]),
      card("Why trust moved", changeTable(overview.peers)),
      card("Asked of peers", pollTable(overview.polls)),
      card("Asked by peers", questionTable(overview.questions)),
      card("Handoffs", handoffTable(overview.handoffs)),
      card("Refused from peers", table(Object.entries(overview.refused), [
        ["Reason", ([reason]) => words(reason), "wide"],
        ["Count", ([, number]) => count(number), "number"],
      ], "Nothing was refused.")),
    ];
  });
  return [heading(null, "Peers"), content];
}

const peerTable = (peers) =>
  table(peers, [
    ["Peer", (each) => each.name, "strong"],
    ["Link", (each) => (each.up ? badge("up", "good") : badge("down", "critical"))],
    ["Shared", (each) => each.share.join(", ") || "nothing", "wide muted"],
    ["Trust", (each) => bar(each.trust, "accent", each.trust.toFixed(2))],
    ...Object.keys(peers[0].trust_by_context).map((context) => [
      `In ${context}`,
      (each) => each.trust_by_context[context].toFixed(2),
      "number muted",
    ]),
    ["Checks granted", ({ checks }) => `${checks.granted} of ${checks.per_day}`, "number muted"],
  ]);

const offerTable = (offers) =>
  table(offers, [
    ["From", (each) => each.issuer, "strong"],
    ["Offer", (each) => `${each.holds} of ${each.room}/${each.scope.event_type}`],
    ["Decision", decisionOf],
    ["Reasons", reasonsOf, "wide story"],
    ["Users", (each) => h("span", { title: each.users.join("\n") }, count(each.used_by)), "number"],
    ["Issued", (each) => ago(each.issued), "muted"],
    ["", (each) => each.own && !each.withdrawn && withdrawButton(each)],
  ], "No model has been offered. A series needs to show a cycle twice first.");

function decisionOf({ decision, own, withdrawn }) {
  if (own) return badge(withdrawn ? "withdrawn" : "offered", "plain");
  return decision && badge(decision.tier, TONES[decision.tier]);
}

const reasonsOf = ({ decision, evidence, context }) => [
  decision?.reasons.map((reason) => h("div", reason)),
  evidence.map((each) => h("div.muted", `${each.checker}: ${each.verdict}, ${each.reason}`)),
  context?.lesson && h("div.muted", `Lesson: ${context.lesson}`),
];

const withdrawButton = ({ digest }) =>
  actionButton({
    label: "Withdraw",
    effect: "Takes the offer back for good. Every series that uses it, at any peer, goes back on its own.",
    fields: () => field("Reason", h("input", { name: "reason" })),
    act: (answers) => post(`peers/records/${digest}/withdraw`, answers),
  });

function changeTable(peers) {
  const changes = peers.flatMap(({ name, trust_changes }) => trust_changes.map((change) => ({ name, ...change })));
  changes.sort((first, second) => Date.parse(second.ts) - Date.parse(first.ts));
  return table(changes.slice(0, CHANGES_SHOWN), [
    ["Peer", (each) => each.name, "strong"],
    ["In", (each) => each.context],
    ["Trust", (each) => `${each.before.toFixed(2)} → ${each.after.toFixed(2)}`, "number"],
    ["Because", (each) => each.reason, "wide"],
    ["When", (each) => ago(each.ts), "muted"],
  ], "No claim of a peer has been tested yet.");
}

const pollTable = (polls) =>
  table(polls, [
    ["Incident in", (each) => h("a.strong", { href: incidentLink(each.incident_id) }, each.room)],
    ["Result", ({ result }) => words(result?.decision ?? result?.outcome.toLowerCase() ?? "open")],
    ["Votes", ({ result }) => result?.votes.map((vote) => h("div", `${vote.voter}: ${vote.reason}`)), "wide muted"],
  ], "No incident in a shared room has paged.");

const questionTable = (questions) =>
  table(questions, [
    ["Peer", (each) => each.peer, "strong"],
    ["Incident in", (each) => each.room],
    ["Vote", (each) => words(each.decision ?? "none")],
    ["Story", (each) => each.context?.story, "wide muted"],
  ], "No peer has asked about an incident.");

const handoffTable = (handoffs) =>
  table(handoffs, [
    ["Room", (each) => h("a.strong", { href: roomLink(each.room) }, each.room)],
    ["Peer", (each) => `${each.role === "sender" ? "to" : "from"} ${each.peer}`],
    ["Phase", (each) => badge(words(each.phase), TONES[each.phase] ?? "accent")],
    ["Reason", (each) => each.problem ?? each.context?.story ?? words(each.reason), "wide"],
    ["Series", (each) => count(each.series), "number"],
    ["Began", (each) => ago(each.history[0].ts), "muted"],
  ], "No room has been handed over.");

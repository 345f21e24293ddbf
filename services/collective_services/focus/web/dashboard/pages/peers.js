// Other deployments: how far each is trusted and why, what they offer, and rooms that moved.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, words } from "../lib/format.js";
import { incidentLink, roomLink } from "../lib/links.js";
import { live } from "../lib/live.js";
import { paged } from "../parts/paging.js";
import { handoffButton, handoffRollbackButton, lessonButton, offerButton, vouchButton, withdrawButton } from "../parts/peering.js";
import { about, ago, badge, bar, card, empty, heading, leftOut, table } from "../parts/widgets.js";

const ROWS = 50;
const CHANGES_SHOWN = 15;
const DIGEST_CHARS = 12;
const ABOUT = "Peers are other deployments that offer each other models, vote on incidents and take over rooms. Trust is kept for each of these contexts, and overall trust is their mean, weighted by the claims in each.";
const TONES = { ACCEPT: "good", REQUALIFY: "medium", UNKNOWN: "plain", REJECT: "critical", integrated: "good", rolled_back: "high" };
const alone = () =>
  empty("This deployment has no peers. Give it a key with ", h("code", "collective peers init"), ", and pair it with another.");

export function peersPage() {
  const content = live(async () => {
    const overview = await get("peers");
    if (!overview.peers.length) return h("section.card", alone());
    const { offers, pager } = await paged("peers/offers", {}, ROWS);
    return [
      card(`Peers of ${overview.name}`, peerTable(overview.peers)),
      card("Offers", [offerTable(offers, overview.name), pager], offerButton()),
      card("Why trust moved", changeTable(overview.peers)),
      card("Asked of peers", [pollTable(overview.polls), leftOut(overview.polls.length, overview.poll_count)]),
      card("Asked by peers", [questionTable(overview.questions), leftOut(overview.questions.length, overview.question_count)]),
      card("Handoffs", handoffTable(overview.handoffs), handoffButton(overview.peers)),
      card("Refused from peers", table(Object.entries(overview.refused), [
        ["Reason", ([reason]) => words(reason), "wide"],
        ["Count", ([, number]) => count(number), "number"],
      ], "Nothing was refused.")),
    ];
  });
  return [heading(null, "Peers"), about(ABOUT), content];
}

const peerTable = (peers) =>
  table(peers, [
    ["Peer", (each) => each.name, "strong"],
    ["Link", (each) => (each.up ? badge("up", "good") : badge("down", "critical"))],
    ["Shared", (each) => each.share.join(", ") || "nothing", "wide muted"],
    ["Overall trust", (each) => bar(each.trust, "accent", each.trust.toFixed(2))],
    ...Object.keys(peers[0].trust_by_context).map((context) => [
      `In ${context}`,
      (each) => each.trust_by_context[context].toFixed(2),
      "number muted",
    ]),
    ["Checks granted", ({ checks }) => `${checks.granted} of ${checks.per_day}`, "number muted"],
    ["", vouchButton],
  ]);

const offerTable = (offers, ownName) =>
  table(offers, [
    ["From", (each) => [h("span.strong", each.issuer), h("small", each.digest.slice(0, DIGEST_CHARS))]],
    ["Offer", (each) => [`${each.holds} of ${modelOf(each)}`, each.says && h("small", each.says)]],
    ["Decision", decisionOf],
    ["Reasons", (each) => reasonsOf(each, ownName), "wide story"],
    ["Used here by", (each) => each.holds === "shape" && borrowersOf(each)],
    ["Issued", (each) => ago(each.issued), "muted"],
    ["", (each) => each.own && !each.withdrawn && h("span.links", lessonButton(each), withdrawButton(each, `the offer of ${modelOf(each)}`))],
  ], "No model has been offered. A series needs to show a cycle twice first.");

const modelOf = ({ room, scope }) => `${room}/${scope.event_type}`;

const borrowersOf = ({ users, used_by }) => [
  `${count(used_by)} series`,
  users.map((name) => h("small", name)),
  users.length < used_by && h("small", `and ${count(used_by - users.length)} more`),
];

function decisionOf({ decision, own, withdrawn }) {
  if (own) return badge(withdrawn ? "withdrawn" : "offered", "plain");
  return decision && badge(decision.tier, TONES[decision.tier]);
}

const reasonsOf = ({ decision, evidence, context, withdrawn, withdrawal_reason }, ownName) => [
  withdrawn && h("div", `Withdrawn: ${withdrawal_reason || "no reason was given"}`),
  decision?.reasons.map((reason) => h("div", reason)),
  evidence.map((each) =>
    h(
      "div.muted",
      { key: each.digest },
      `${each.checker}: ${each.verdict}, ${each.reason} (${each.digest.slice(0, DIGEST_CHARS)}${each.withdrawn ? ", withdrawn" : ""}) `,
      each.checker === ownName && !each.withdrawn && withdrawButton(each, "this evidence"),
    ),
  ),
  context?.lesson && h("div.muted", `Lesson: ${context.lesson}`),
];

function changeTable(peers) {
  const changes = peers.flatMap(({ name, trust, trust_changes }) => trust_changes.map((change) => ({ name, trust, ...change })));
  changes.sort((first, second) => Date.parse(second.ts) - Date.parse(first.ts));
  // Only a peer's newest change can be set against its overall trust, which is today's.
  const isNewest = (change) => change === changes.find(({ name }) => name === change.name);
  const caveat = ({ context, before, after, trust }) =>
    after > before && after < trust &&
    h("small", `Trust in ${context} rose, but is below the overall ${trust.toFixed(2)}. The claim gives it more weight, which can lower that mean.`);
  const rows = table(changes.slice(0, CHANGES_SHOWN), [
    ["Peer", (each) => each.name, "strong"],
    ["Context", (each) => each.context],
    ["Trust in it", (each) => `${each.before.toFixed(2)} → ${each.after.toFixed(2)}`, "number"],
    ["Because", (each) => [each.reason, isNewest(each) && caveat(each)], "wide"],
    ["When", (each) => ago(each.ts), "muted"],
  ], "No claim of a peer has been tested yet.");
  return [rows, leftOut(CHANGES_SHOWN, changes.length)];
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
    ["Room", (each) => [h("a.strong", { href: roomLink(each.room) }, each.room), h("small", each.id)]],
    ["Peer", (each) => `${each.role === "sender" ? "to" : "from"} ${each.peer}`],
    ["Phase", (each) => badge(words(each.phase), TONES[each.phase] ?? "accent")],
    ["Reason", (each) => each.problem ?? each.context?.story ?? words(each.reason), "wide"],
    ["Series", (each) => count(each.series), "number"],
    ["Began", (each) => ago(each.history[0].ts), "muted"],
    ["", (each) => each.role === "sender" && !["integrated", "rolled_back"].includes(each.phase) && handoffRollbackButton(each)],
  ], "No room has been handed over.");

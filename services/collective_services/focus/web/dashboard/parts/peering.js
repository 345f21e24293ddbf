// What an admin can do about peers: the same as `collective peers`.

import { post, put, remove } from "../lib/api.js";
import { actionButton, field, input, select } from "./dialog.js";

const CONTEXTS = { handoffs: "Handoffs", offers: "Offers", evidence: "Evidence", votes: "Votes" };
const REASONS = { load_balance: "To balance load", continuation: "Continuation", escalation: "Escalation", pause: "A pause", completion: "Completion" };
const REQUIRED = { required: "" };

const adminButton = (action) => actionButton({ role: "admin", ...action });

export const vouchButton = ({ name }) =>
  adminButton({
    label: "Vouch",
    effect: `Counts your word as one claim of ${name}: trust in that context gains 0.1, or loses 0.2. Each time counts again.`,
    fields: () => [
      field("Your word", select("held_up", { true: "For it", false: "Against it" })),
      field("In", select("context", CONTEXTS)),
      input("Reason", "reason"),
    ],
    act: (answers) => post(`peers/${encodeURIComponent(name)}/vouch`, answers),
    result: ({ trust }) => `Overall trust in ${name} is now ${trust.toFixed(2)}.`,
  });

export const offerButton = () =>
  adminButton({
    label: "Offer a model",
    effect: "Offers one series' cycle to the peers that share its room. They see its shape, and no readings.",
    fields: () => [input("Room", "room", REQUIRED), input("Event type", "event_type", REQUIRED)],
    act: (answers) => post("peers/offers", answers),
    result: "It is offered as soon as it shows a cycle.",
  });

export const withdrawButton = ({ digest }, what) =>
  adminButton({
    label: "Withdraw",
    effect: `Takes back ${what} for good. Every series that relies on it, at any peer, goes back on its own.`,
    fields: () => input("Reason", "reason"),
    act: (answers) => post(`peers/records/${digest}/withdraw`, answers),
    result: `Withdrew ${what}.`,
  });

export const lessonButton = ({ digest }) =>
  adminButton({
    label: "Add lesson",
    effect: "Attaches a lesson to this offer, for the peers' operators to read.",
    fields: () => [input("Lesson", "lesson", REQUIRED), field("Priority", select("priority", { normal: "Normal", low: "Low", high: "High" }))],
    act: (answers) => put(`peers/offers/${digest}/context`, answers),
    result: "The lesson is attached.",
  });

export const handoffButton = (peers) =>
  adminButton({
    label: "Hand off a room",
    effect: "Moves a room and all below it to a peer, with its models and open incidents. Readings sent here are forwarded.",
    fields: () => [
      input("Room", "room", REQUIRED),
      field("To", select("peer", Object.fromEntries(peers.map(({ name }) => [name, name])))),
      field("Reason", select("reason", REASONS)),
      input("For its operators", "story"),
    ],
    act: ({ story, ...answers }) => post("peers/handoffs", { ...answers, context: { story } }),
    result: ({ id }) => `Handoff ${id} has begun. Its phase is under Handoffs.`,
  });

export const handoffRollbackButton = ({ id, room, peer }) =>
  adminButton({
    label: "Roll back",
    effect: `Keeps ${room} here, unless ${peer} has already received it.`,
    act: () => remove(`peers/handoffs/${encodeURIComponent(id)}`),
    result: `Handoff ${id} is being rolled back.`,
  });

// What holds back pages now, and everything that operators have done.

import { h } from "../lib/dom.js";
import { live, refresh } from "../lib/live.js";
import { actionTable } from "../parts/actions.js";
import { paged } from "../parts/paging.js";
import { findMatches, matchesText, silenceButton } from "../parts/silence.js";
import { choices, heading } from "../parts/widgets.js";

const ROWS = 50;
const NONE = "Nothing here. A room or a series can also be silenced or retired from its own page.";

export function silencesPage({ query }) {
  const { room, standing = "true" } = query;
  const matches = new Map();
  let counting = Promise.resolve();

  /** Matchers read every series' labels, so silences are counted in turn, and once a visit. */
  function matched(action) {
    if (!["holding", "waiting"].includes(action.silence_state)) return null;
    if (!matches.has(action.action_id)) {
      matches.set(action.action_id, "Finding what it matches…");
      counting = counting.then(() => countMatches(action));
    }
    return h("small", matches.get(action.action_id));
  }

  async function countMatches(action) {
    if (!list.isConnected) return;
    matches.set(action.action_id, await findMatches(action).then(matchesText, (error) => `What it matches is not known: ${error.message}`));
    refresh();
  }

  const list = live(async () => {
    const { actions, pager } = await paged("actions", { room, standing }, ROWS);
    return [actionTable(actions, NONE, { more: matched }), pager];
  });
  const filter = choices("standing", { true: "In force", false: "Every action" }, standing);
  return [heading(null, "Silences, retirements and expected patterns", [filter, silenceButton()]), h("section.card", list)];
}

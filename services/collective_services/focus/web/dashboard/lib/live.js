// Parts of a page that keep themselves up to date for as long as they are on it.

import { h, update } from "./dom.js";

const PERIOD_MS = 2000;
const REFRESH = "collective:refresh";

/** An element that shows what `render` resolves to. After a failure it keeps what it last showed. */
export function live(render, periodMs = PERIOD_MS) {
  const element = h("div.live", h("p.padded.muted", "Loading…"));
  const problem = h("p.notice.critical", { role: "alert" });
  let isLoaded = false;

  async function show() {
    try {
      const content = await render();
      problem.remove();
      update(element, content);
      isLoaded = true;
    } catch (error) {
      problem.textContent = error.message;
      if (isLoaded) element.prepend(problem);
      else element.replaceChildren(problem);
    }
  }

  async function run() {
    do {
      const next = nextTurn(periodMs);
      if (!isLoaded || !document.hidden) await show();
      await next;
    } while (element.isConnected);
  }

  run();
  return element;
}

/** Makes every live part render again now. */
export function refresh() {
  dispatchEvent(new Event(REFRESH));
}

function nextTurn(periodMs) {
  return new Promise((resolve) => {
    addEventListener(REFRESH, resolve, { once: true });
    setTimeout(() => {
      removeEventListener(REFRESH, resolve);
      resolve();
    }, periodMs);
  });
}

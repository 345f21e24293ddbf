// Shows the page that the address names.

import { h, update } from "./lib/dom.js";
import { currentPlace, link } from "./lib/links.js";
import { live, refresh } from "./lib/live.js";
import { loadUser, user } from "./lib/session.js";
import { startTheme } from "./lib/theme.js";
import { resetZone } from "./lib/time.js";
import { PAGES } from "./pages.js";
import { pulse } from "./parts/pulse.js";
import { empty, notice } from "./parts/widgets.js";

const NOT_FOUND = { title: "Not found", render: () => empty("There is no such page.") };
const RETRY_MS = 2000;
const main = document.querySelector("#page");
const search = document.querySelector("#search input");
let shown;

function showPage() {
  const place = currentPlace();
  const page = PAGES.find(({ path }) => path === place.page) ?? NOT_FOUND;
  const subject = page.subject?.(place);
  const isSame = subject && page === shown?.page && subject === shown.subject;
  shown = { page, subject };
  if (isSame) return refresh();
  const tabs = PAGES.filter((each) => each.isTab && !(each.needsAllRooms && user.room)).map(({ path, title }) =>
    h("a", { href: link(path), "aria-current": path === page.path && "page" }, title),
  );
  document.querySelector("dialog")?.close();
  document.title = `${page.title} · Collective`;
  resetZone((zone) => update(document.querySelector("#zone"), `Times are in ${zone}.`));
  update(document.querySelector("#pages"), tabs);
  const focused = main.contains(document.activeElement) && document.activeElement;
  main.replaceChildren(h("div.stack", page.render(place)));
  if (focused) (twinOf(focused) ?? main).focus({ preventScroll: true });
  if (document.activeElement !== search) search.value = place.query.q ?? "";
}

/** A filter is made anew with its page. Whoever used it by keyboard goes on from the new one. */
function twinOf(control) {
  const identity = (each) => [each.tagName, each.name, each.parentNode.ariaLabel, each.textContent].join();
  return [...main.querySelectorAll(".choices a, .filters :is(input, button)")].find((each) => identity(each) === identity(control));
}

function startSearch() {
  let typing;
  const go = () => {
    const address = link("search", { q: search.value.trim() });
    if (currentPlace().page === "search") location.replace(address);
    else location.assign(address);
  };
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(go, 200);
  };
  search.form.onsubmit = (event) => {
    event.preventDefault();
    clearTimeout(typing);
    go();
    main.focus();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.select();
  });
}

/** Pages depend on the user's rights, so they wait until those are known. */
async function start() {
  try {
    await loadUser();
  } catch (error) {
    main.replaceChildren(notice(error.message, "critical"));
    return setTimeout(start, RETRY_MS);
  }
  const who = [user.name, user.name !== user.role && ` · ${user.role}`, user.room && ` in ${user.room}`].filter(Boolean).join("");
  Object.assign(document.querySelector("#user"), { textContent: who, title: who });
  addEventListener("hashchange", showPage);
  showPage();
}

startTheme(document.querySelector("#theme"));
startSearch();
document.querySelector("#skip").onclick = () => main.focus();
document.querySelector("#pulse").append(live(pulse));
start();

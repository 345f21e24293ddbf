// Shows the page that the address names.

import { h, update } from "./lib/dom.js";
import { TIME_ZONE } from "./lib/format.js";
import { currentPlace, link } from "./lib/links.js";
import { live } from "./lib/live.js";
import { startTheme } from "./lib/theme.js";
import { PAGES } from "./pages.js";
import { pulse } from "./parts/pulse.js";
import { empty } from "./parts/widgets.js";

const NOT_FOUND = { title: "Not found", render: () => empty("There is no such page.") };
const search = document.querySelector("#search input");

function showPage() {
  const place = currentPlace();
  const page = PAGES.find(({ path }) => path === place.page) ?? NOT_FOUND;
  const tabs = PAGES.filter(({ isTab }) => isTab).map(({ path, title }) =>
    h("a", { href: link(path), "aria-current": path === page.path && "page" }, title),
  );
  document.querySelector("dialog")?.close();
  document.title = `${page.title} · Collective`;
  update(document.querySelector("#pages"), tabs);
  document.querySelector("#page").replaceChildren(h("div.stack", page.render(place)));
  if (document.activeElement !== search) search.value = place.query.q ?? "";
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
    search.oninput();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    search.select();
  });
}

startTheme(document.querySelector("#theme"));
startSearch();
document.querySelector("#pulse").append(live(pulse));
document.querySelector("#zone").append(`Charts and tables show ${TIME_ZONE} time.`);
addEventListener("hashchange", showPage);
showPage();

// The theme is the system's, until someone chooses the other one.

import { h } from "./dom.js";
import { refresh } from "./live.js";

const root = document.documentElement;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map(); // Reading one makes the browser work out the page's styles.

export function startTheme(button) {
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
  systemIsDark.onchange = refresh;
  button.onclick = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches;
    localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
    refresh();
  };
}

/** A colour of theme.css as `rgba(…)`, for what cannot read the style sheet. */
export function colour(name, opacity = 1) {
  const key = [name, root.dataset.theme, systemIsDark.matches].join();
  if (!colours.has(key)) colours.set(key, channelsOf(name));
  return `rgba(${colours.get(key)},${opacity})`;
}

function channelsOf(name) {
  const probe = document.body.appendChild(h("span"));
  probe.style.color = `var(--${name})`;
  const channels = getComputedStyle(probe).color.match(/\d+/g).slice(0, 3);
  probe.remove();
  return channels;
}

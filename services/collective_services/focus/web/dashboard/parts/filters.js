// A form whose answers go into the address.

import { h } from "../lib/dom.js";
import { linkWith } from "../lib/links.js";
import { localTime, seconds } from "../lib/time.js";

/** `texts` and `times` map keys of the address's query to labels. Times are in the browser's zone. */
export function filterForm(query, texts, times = {}) {
  const shown = (name) => Number.isFinite(seconds(query[name])) && localTime(query[name]).replace(" ", "T");
  // A field holds whole seconds, so one that was left alone keeps the address's finer time.
  const moment = (name, local) => (+new Date(local) === +new Date(shown(name)) ? query[name] : new Date(local).toISOString());
  const onsubmit = (event) => {
    event.preventDefault();
    const answers = [...new FormData(event.target)].map(([name, text]) => [name, text && name in times ? moment(name, text) : text.trim()]);
    location.assign(linkWith({ ...Object.fromEntries(answers), offset: null }));
  };
  const fields = (labels, attributes) =>
    Object.entries(labels).map(([name, label]) => h("label.row", label, h("input", { name, ...attributes(name) })));
  return h(
    "form.row.filters",
    { onsubmit },
    fields(texts, (name) => ({ value: query[name], autocomplete: "off" })),
    fields(times, (name) => ({ type: "datetime-local", step: 1, value: shown(name) })),
    h("button", "Show"),
  );
}

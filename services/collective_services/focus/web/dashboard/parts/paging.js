// A list in pages, with the place in it kept in the address.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { correctAddress, currentPlace, linkWith } from "../lib/links.js";

/**
 * The API's answer for the page that the address names under `key`, and a `pager` for it.
 * An offset past the end gives the last page.
 */
export async function paged(path, query, size, { key = "offset", totalOf = (answer) => answer.total, offsetMax = 1e6 } = {}) {
  const address = location.hash;
  let offset = Math.min(Math.max(0, parseInt(currentPlace().query[key]) || 0), offsetMax);
  let answer = await get(path, { ...query, offset, limit: size });
  if (offset && offset >= totalOf(answer)) {
    offset = Math.max(0, Math.ceil(totalOf(answer) / size) - 1) * size;
    if (location.hash === address) correctAddress({ [key]: offset || null });
    answer = await get(path, { ...query, offset, limit: size });
  }
  return { ...answer, pager: pager(key, offset, size, totalOf(answer), offsetMax) };
}

function pager(key, offset, size, total, offsetMax) {
  if (!offset && total <= size) return null;
  const step = (label, to) => h("a.link", { key: label, href: linkWith({ [key]: to || null }) }, label);
  const next = offset + size > offsetMax ? "Narrow the search for the rest" : step("Next", offset + size);
  return h(
    "footer.row.spread.muted",
    `${count(offset + 1)} to ${count(Math.min(offset + size, total))} of ${count(total)}`,
    h("span.row", offset > 0 && step("Previous", Math.max(0, offset - size)), offset + size < total && next),
  );
}

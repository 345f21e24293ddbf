// A chart that keeps itself up to date, with its controls. Its range and comparison are in the address.

import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { currentPlace, linkWith } from "../lib/links.js";
import { live } from "../lib/live.js";
import { colour } from "../lib/theme.js";
import { pageZone } from "../lib/time.js";
import { choices, notice } from "../parts/widgets.js";
import { COMPARISONS, fetchFigure } from "./figure.js";
import { drawPlot, moveCursor } from "./plot.js";

const PERIOD_MS = 5000;
const SPAN_SECONDS_MIN = 2;
const UNZOOMED = { since: null, until: null, last: null };
const LABEL = "Chart. The arrow keys read its values, + and - zoom, and Escape goes back.";

/** The range that the address names, if it does. */
export function zoomOf({ since, until }) {
  return Number.isFinite(parseFloat(since)) ? { since: parseFloat(since), until: parseFloat(until) || undefined } : null;
}

/** `view` resolves to what `fetchFigure` takes. */
export function chart(view) {
  const element = h("div.chart", { tabindex: 0, role: "group", "aria-label": LABEL, onkeydown });
  let figure;
  let drawn;

  function onkeydown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const range = figure && { "+": scaledRange(figure, 0.5), "-": scaledRange(figure, 2), Escape: UNZOOMED }[event.key];
    if (!element.plot || !(step || range) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (step) moveCursor(element.plot, event.shiftKey ? 20 * step : step);
    else location.assign(linkWith(range));
  }

  function draw() {
    const wanted = JSON.stringify([figure, element.clientWidth, colour("text")]);
    // A new plot would end the drag.
    if (!figure || !element.clientWidth || wanted === drawn || element.matches(":active")) return;
    const { left, top } = element.plot?.cursor ?? {};
    element.plot?.destroy();
    element.plot = drawPlot(element, figure, (range) => location.assign(linkWith(range ? wholeSeconds(...range) : UNZOOMED)));
    if (left >= 0) queueMicrotask(() => element.plot.setCursor({ left, top }));
    drawn = wanted;
  }

  const observer = new ResizeObserver(() => {
    if (element.isConnected) return requestAnimationFrame(draw);
    element.plot?.destroy();
    observer.disconnect();
  });
  observer.observe(element);

  async function footer() {
    const { compare = "" } = currentPlace().query;
    figure = await fetchFigure({ ...(await view()), compare });
    draw();
    const comparisons = Object.entries(COMPARISONS).map(([key, [label]]) => [key, label]);
    const compared = choices("compare", { "": "Alone", ...Object.fromEntries(comparisons) }, compare, {});
    return [figure.lacks.map((text) => notice(text)), h("footer.row.spread", h("span.muted", captionOf(figure)), h("span.row", compared, zoomLinks(figure)))];
  }

  return [element, live(footer, PERIOD_MS)];
}

function captionOf({ readings, points, gaps, gapTotal }) {
  const thinned = points < readings && ` Of ${count(readings)} readings, the lowest and highest of each span are drawn.`;
  return [`Times are in ${pageZone()}.`, thinned, gaps.length < gapTotal && ` The latest ${gaps.length} of ${count(gapTotal)} gaps are marked.`];
}

const wholeSeconds = (since, until) => ({ since: Math.floor(since), until: Math.max(Math.ceil(until), Math.floor(since) + SPAN_SECONDS_MIN), last: null });

function scaledRange({ since, until }, factor, shift = 0) {
  const middle = (since + until) / 2 + shift * (until - since);
  return wholeSeconds(middle - (factor * (until - since)) / 2, middle + (factor * (until - since)) / 2);
}

/** What a drag and a double click do, for a finger or a keyboard. */
function zoomLinks(figure) {
  const step = (text, label, range) => h("a", { href: linkWith(range), "aria-label": label, title: label }, text);
  return h(
    "nav.choices",
    { "aria-label": "Zoom" },
    step("‹", "Earlier", scaledRange(figure, 1, -0.5)),
    step("+", "Zoom in", scaledRange(figure, 0.5)),
    step("−", "Zoom out", scaledRange(figure, 2)),
    step("›", "Later", scaledRange(figure, 1, 0.5)),
    step("Reset", "Reset the zoom", UNZOOMED),
  );
}

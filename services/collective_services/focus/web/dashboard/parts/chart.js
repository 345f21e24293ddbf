// A series' readings, forecast, band and gaps, which can be zoomed.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { seconds } from "../lib/format.js";
import { live, refresh } from "../lib/live.js";
import { layout, traces } from "./plot.js";
import { empty } from "./widgets.js";

const POINTS = 1500;
const READINGS_SHOWN = 600;
const GAPS_MAX = 500;
const EVENTS_MAX = 100;
const PERIOD_MS = 5000;
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false };

let loading;

/** Plotly is large, so only a page with a chart loads it. */
function plotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = document.head.appendChild(h("script", { src: "assets/plotly.js" }));
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      reject(new Error("The chart library did not load."));
    };
  });
  return loading;
}

/**
 * `view` resolves to what to show: {room, event_type}, and perhaps `since` and `until` in epoch
 * seconds or the `last` so many seconds. `onZoom` gets such a range, or null for a reset.
 */
export function chart(view, onZoom) {
  const plot = h("div.chart");
  let drawn;

  function zoomTo(range) {
    onZoom(range);
    refresh();
  }

  function onRelayout({ "xaxis.range[0]": left, "xaxis.range[1]": right }) {
    const moment = (local) => seconds(local.length > 10 ? local.replace(" ", "T") : `${local}T00:00`);
    if (left) zoomTo({ since: Math.floor(moment(left)), until: Math.ceil(moment(right)) });
  }

  async function draw() {
    const [Plotly, shown] = await Promise.all([plotly(), Promise.resolve(view()).then(fetchView)]);
    const figure = { data: traces(shown), layout: layout(shown), config: CONFIG };
    const asText = JSON.stringify(figure);
    const isBeingDragged = document.querySelector(".dragcover");
    if (asText !== drawn && !isBeingDragged) {
      await Plotly.react(plot, figure);
      if (!drawn) {
        plot.on("plotly_relayout", onRelayout);
        plot.on("plotly_doubleclick", () => zoomTo(null));
        new ResizeObserver(() => (plot.isConnected ? Plotly.Plots.resize(plot) : Plotly.purge(plot))).observe(plot);
      }
      drawn = asText;
    }
    return !shown.history.ts.length && empty("History holds no numbers of this series for this time.");
  }

  return [plot, live(draw, PERIOD_MS)];
}

/** How long the series takes for as many readings as a chart shows well. */
async function fittingSeconds(series) {
  const { first_ts, last_ts, readings } = await get("series/history", { ...series, last_seconds: 1, points: 2 });
  return readings > 1 ? (READINGS_SHOWN * (last_ts - first_ts)) / (readings - 1) : undefined;
}

async function fetchView({ room, event_type, since, until, last }) {
  if (!since && !last) last = await fittingSeconds({ room, event_type });
  const history = await get("series/history", { room, event_type, since, until, last_seconds: last, points: POINTS });
  since ??= history.ts[0];
  const { gaps } = await get("gaps", { room, event_type, since, until, limit: GAPS_MAX });
  const { events } = await get("events", { room, since, until, limit: EVENTS_MAX });
  // A change in a room below this one is not about this series.
  const changes = events.filter((event) => event.room.length <= room.length);
  return { history, gaps, changes, since, until };
}

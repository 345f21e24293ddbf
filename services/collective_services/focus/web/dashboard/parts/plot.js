// How a chart looks, in Plotly's terms.

import { localTime, seconds, unitOf, value } from "../lib/format.js";
import { colour } from "../lib/theme.js";

// Plotly reads a little HTML in its labels.
const asLabel = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

export function traces({ history, gaps }) {
  const x = history.ts.map(localTime);
  const shown = (field, row) => value(history[field][row], history.upper[row] - history.lower[row]);
  const forecastText = (_, row) => `${shown("predicted", row)} (${shown("lower", row)} to ${shown("upper", row)})`;
  const line = (name, field, style) => {
    const y = history[field];
    return { name, x, y, mode: "lines", hovertemplate: "%{text}", text: y.map((_, row) => shown(field, row)), ...style };
  };
  const isFew = x.length < 50;
  return [
    { name: "99% band", ...outline(x, history), mode: "none", fill: "toself", fillcolor: colour("accent", 0.17), hoverinfo: "skip" },
    line("Forecast", "predicted", { line: { color: colour("accent"), width: 1 }, text: x.map(forecastText) }),
    line(history.name === history.event_type ? "Actual" : asLabel(history.name), "actual", { line: { color: colour("text"), width: 1.25 }, mode: isFew ? "lines+markers" : "lines" }),
    {
      name: "Gap",
      x: gaps.map((gap) => localTime(gap.ts)),
      y: gaps.map((gap) => (typeof gap.actual === "number" ? gap.actual * history.scale : null)),
      text: gaps.map((gap) => `${gap.kind}, ${gap.severity}`),
      hovertemplate: "%{text}",
      mode: "markers",
      cliponaxis: false,
      marker: { size: 9, color: gaps.map((gap) => colour(gap.severity)), line: { color: colour("card"), width: 1.5 } },
    },
  ];
}

/** A closed shape for each stretch that has a band: along its top, and back along its bottom. */
function outline(times, { lower, upper }) {
  const x = [];
  const y = [];
  let start = 0;
  for (let end = 0; end <= times.length; end++) {
    if (lower[end] != null && upper[end] != null) continue;
    if (end > start) {
      x.push(...times.slice(start, end), ...times.slice(start, end).reverse(), null);
      y.push(...upper.slice(start, end), ...lower.slice(start, end).reverse(), null);
    }
    start = end + 1;
  }
  return { x, y };
}

export function layout({ history, gaps, changes, since, until }) {
  const axis = { gridcolor: colour("line", 0.7), zeroline: false, automargin: true };
  // A rule marks every gap, since one such as `silent` has no value to put a dot on.
  const rule = (gap) => ({
    type: "line",
    layer: "below",
    x0: localTime(gap.ts),
    x1: localTime(gap.ts),
    y0: 0,
    y1: 1,
    yref: "paper",
    line: { color: colour(gap.severity, 0.45), width: 1 },
  });
  // One that is planned for later would stretch the axis.
  const past = changes.filter((change) => seconds(change.ts) <= Date.now() / 1000);
  const changeRule = (change) => ({ ...rule({ ts: change.ts, severity: "muted" }), line: { color: colour("muted"), width: 1, dash: "dash" } });
  const changeLabel = (change) => ({
    x: localTime(change.ts),
    y: 1,
    yref: "paper",
    xanchor: "left",
    yanchor: "top",
    showarrow: false,
    text: asLabel(change.kind),
    hovertext: asLabel(change.text),
  });
  const end = until ?? Math.max(history.ts.at(-1), ...gaps.map((gap) => seconds(gap.ts)));
  return {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: colour("card", 0),
    plot_bgcolor: colour("card", 0),
    margin: { t: 36, r: 20, b: 40, l: 64 },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", traceorder: "reversed" },
    hovermode: "x unified",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    xaxis: {
      ...axis,
      type: "date",
      range: end > since ? [localTime(since), localTime(end)] : undefined,
      hoverformat: "%Y-%m-%d %H:%M:%S",
      spikecolor: colour("muted"),
      spikethickness: -2,
    },
    yaxis: { ...axis, type: "linear", fixedrange: true, exponentformat: "SI", title: { text: asLabel(unitOf(history)), standoff: 8 } },
    shapes: [...gaps.map(rule), ...past.map(changeRule)],
    annotations: past.map(changeLabel),
  };
}

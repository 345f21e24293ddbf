// A series' outside forecasters, and which of them is serving.

import { get } from "../lib/api.js";
import { value } from "../lib/format.js";
import { badge, table } from "./widgets.js";

export async function forecasterTable(series) {
  const { forecasters } = await get("forecast", series).catch(noForecast);
  return table(forecasters, [
    ["Forecaster", (each) => [each.forecaster, each.is_trusted && [" ", badge("trusted", "plain")]], "wide"],
    ["State", (each) => badge(each.state, each.state === "serving" ? "good" : "plain")],
    ["Readings", (each) => each.scored, "number"],
    ["Error", (each) => value(each.error), "number"],
    ["Built-in error", (each) => value(each.built_in_error), "number muted"],
    ["Late points", (each) => each.late_points, "number muted"],
  ], "No outside forecaster competes with the built-in model.");
}

/** A series of states has no forecast. */
function noForecast(error) {
  if (error.status !== 404) throw error;
  return { forecasters: [] };
}

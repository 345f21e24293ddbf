"""Keeps each series' outside forecasters, and chooses which one forecasts a reading.

They are all that the predictor keeps in its table's notes, so other series take no memory, and a
partition with no forecaster takes no time.
"""

from collections.abc import Mapping
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from collective_ai.core.statement import ANONYMOUS, due_time
from collective_ai.runtime.arrays import Floats, Records, Rows, grown
from collective_ai.runtime.forecasting.forecast import VALUE_MAX, Record
from collective_ai.runtime.forecasting.status import FORESEEN, RATE, RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.predictor.outside import curve, standing
from collective_services.predictor.outside.standing import Standing, StandingState

FORECASTERS_MAX = 8  # for one series, besides the trusted one
CURVE_POINTS_MAX = 1000
#: For a partition, in which a forecaster counts as one too. Half is kept for those that have won
#: or are trusted, so that a flood cannot starve them.
POINTS_MAX = 100_000
#: A point is for any reading within this share of the cadence.
SLACK_CADENCES = 0.5
#: A series that has had no reading or prediction for a day, and for so many cadences, loses them.
IDLE_CADENCES, SWEEP_SECONDS = 4, 3600.0
_STALE = (-1, 0)  # matches no table's generation


class ServedForecast(NamedTuple):
    forecaster: str
    predicted: float
    half_width: float


class ForecasterView(TypedDict):
    forecaster: str
    state: StandingState
    is_trusted: bool
    scored: int
    error: float | None
    built_in_error: float | None
    late_points: int


class OutsideForecasters:
    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        #: By series name and event time, since the caller last cleared it.
        self.served: dict[tuple[str, float], ServedForecast] = {}
        self._indexed = _STALE
        self._has_forecasters = np.zeros(0, np.bool_)  # by row
        self._points = 0

    def take(self, row: int, prediction: Frame) -> None:
        """Take in the PREDICTION that is this frame's one row, if it is a point of a curve."""
        given, name = prediction.literal(0), prediction.name(0)
        due = due_time(given, float(prediction.ts[0]))
        forecaster = given.get("predictor", ANONYMOUS)
        if given.get("withdraw"):
            if found := self._standings(name).get(forecaster):
                self._index()
                self._points -= len(found["curve"])
                curve.withdraw(found["curve"], given.get("prediction_id"), due)
                self._points += len(found["curve"])
        elif due is not None and _is_of_a_number(given):
            point: curve.Point = {
                "due": due,
                "value": float(given["predicted_value"]),
                "arrival": float(prediction.arrival[0]),
                "prediction_id": given.get("prediction_id"),
            }
            self._index()
            self._rules.refresh()
            if not self._put(row, name, forecaster, point):
                self._table.totals["curve_points_refused"] += 1

    def compete(self, run: Frame, rows: Rows, forecasts: Records) -> None:
        """Choose who forecast each reading of a run, and then score all who tried."""
        if not self._table.notes:
            return
        self._index()
        for at in self._has_forecasters.take(rows, mode="clip").nonzero()[0].tolist():
            if forecasts["status"][at] == RowStatus.JUDGED:
                self._compete(int(rows[at]), run.name(at), float(run.ts[at]), forecasts[at])

    def sweep(self, now: float) -> None:
        """Series that have stopped would otherwise hold the partition's points for weeks."""
        table = self._table
        if not table.notes or now - table.marks.get("forecasters_swept", 0) < SWEEP_SECONDS:
            return
        table.marks["forecasters_swept"] = now
        names = list(table.notes)
        rows = table.find(Names.of(names))
        idle_seconds = now - table.columns["life"]["last_arrival"][rows]
        cadences = table.columns["preprocessor"]["cadence"]["seconds"][rows]
        for name in compress(
            names, idle_seconds > np.maximum(DAY_SECONDS, IDLE_CADENCES * cadences)
        ):
            del table.notes[name]
        self._indexed = _STALE

    def ahead(self, name: str, ts: Floats, built_in: Records) -> list[ServedForecast | None]:
        """For times from the series' newest reading on, given the built-in forecasts of them.

        A winner's band widens with the horizon as the built-in model's does.
        """
        standings = self._standings(name)
        widths = (built_in["upper"] - built_in["predicted"]).tolist()
        found = []
        for time, width in zip(ts.tolist(), widths, strict=True):
            served = _winner(standings, _values_at(standings, time, built_in[0]))
            if served and width > widths[0] > 0:
                served = served._replace(half_width=served.half_width * width / widths[0])
            found.append(served)
        return found

    def views(self, row: int, name: str) -> list[ForecasterView]:
        standings = self._standings(name)
        winners = [key for key, each in standings.items() if each["is_winning"]]
        present = [key for key in winners if not standings[key]["missed"]]
        serving = min(present, key=lambda key: standing.error_share(standings[key]), default=None)
        return [
            {
                "forecaster": forecaster,
                "state": standing.state_of(each, forecaster == serving),
                "is_trusted": forecaster == self._rules.of(row).trusted_forecaster,
                "scored": each["scored"],
                "error": each["error"] if each["scored"] else None,
                "built_in_error": each["built_in_error"] if each["scored"] else None,
                "late_points": each["late_points"],
            }
            for forecaster, each in standings.items()
        ]

    def _standings(self, name: str) -> dict[str, Standing]:
        standings: dict[str, Standing] = self._table.notes.get(name, {})
        return standings

    def _put(self, row: int, name: str, forecaster: str, point: curve.Point) -> bool:
        """Return false if a point had to be dropped."""
        found = self._standings(name).get(forecaster)
        is_trusted = forecaster == self._rules.of(row).trusted_forecaster
        is_favoured = is_trusted or (found is not None and found["is_winning"])
        if self._points >= (POINTS_MAX if is_favoured else POINTS_MAX // 2):
            return False
        if found is None:
            if not is_trusted and not self._make_room(row, name):
                return False
            found = self._add(row, name, forecaster)
        series = self._table.columns["preprocessor"][row]
        if point["due"] <= series["ts"]:
            found["late_points"] += 1
            return True
        points, before = found["curve"], len(found["curve"])
        if (counter := series["counter"])["is_counter"]:  # Its first rate is from this reading.
            due, total = float(counter["base_ts"]), float(counter["base_value"])
            curve.start_from(points, {**point, "due": due, "value": total, "prediction_id": None})
        curve.put(points, point, SLACK_CADENCES * float(series["cadence"]["seconds"]))
        fits = len(points) <= CURVE_POINTS_MAX
        del points[CURVE_POINTS_MAX:]
        self._points += len(points) - before
        return fits

    def _compete(self, row: int, name: str, ts: float, forecast: Record) -> None:
        standings, observed = self._standings(name), float(forecast["observed"])
        values = _values_at(standings, ts, forecast)
        if served := _winner(standings, values):
            self.served[name, ts] = served
        trusted = self._rules.of(row).trusted_forecaster
        if trusted in values and standing.has_foreseen(
            standings[trusted], values[trusted], observed
        ):
            forecast["flags"] |= FORESEEN
        predicted = float(forecast["predicted"])
        width = float(forecast["upper"] - forecast["lower"]) / 2
        for forecaster, each in list(standings.items()):
            if forecaster in values:
                standing.score(each, values[forecaster], observed, predicted, width)
            else:
                standing.miss(each)
            self._points -= len(each["curve"])
            curve.drop_past(each["curve"], ts)
            self._points += len(each["curve"])
            if standing.has_left(each):
                self._remove(row, name, forecaster)

    def _make_room(self, row: int, name: str) -> bool:
        """In a full series, a newcomer replaces one that has had its chance."""
        standings = self._standings(name)
        if len(standings) < FORECASTERS_MAX:
            return True
        trusted = self._rules.of(row).trusted_forecaster
        for forecaster, each in standings.items():
            if forecaster != trusted and standing.has_had_its_chance(each):
                self._remove(row, name, forecaster)
                return True
        return False

    def _add(self, row: int, name: str, forecaster: str) -> Standing:
        added = self._table.notes.setdefault(name, {})[forecaster] = standing.new_standing()
        self._points += 1
        self._mark(row, True)
        return added

    def _remove(self, row: int, name: str, forecaster: str) -> None:
        self._points -= 1 + len(self._standings(name).pop(forecaster)["curve"])
        if not self._standings(name):
            del self._table.notes[name]
            self._mark(row, False)

    def _mark(self, row: int, has_forecasters: bool) -> None:
        # The last item stays false, and stands for all later rows.
        self._has_forecasters = grown(self._has_forecasters, row + 2)
        self._has_forecasters[row] = has_forecasters
        self._indexed = self._table.generation, len(self._table.notes)

    def _index(self) -> None:
        """Catch up with series that the table has evicted, renumbered or taken over."""
        table = self._table
        if self._indexed != (table.generation, len(table.notes)):
            self._indexed = table.generation, len(table.notes)
            self._has_forecasters = np.zeros(table.size + 1, np.bool_)
            self._has_forecasters[table.find(Names.of(table.notes))] = True
            standings = (each for note in table.notes.values() for each in note.values())
            self._points = sum(1 + len(each["curve"]) for each in standings)


def _is_of_a_number(given: Mapping[str, Any]) -> bool:
    value = given["predicted_value"]
    return type(value) in (int, float) and abs(value) <= VALUE_MAX and "probability" not in given


def _values_at(standings: dict[str, Standing], ts: float, built_in: Record) -> dict[str, float]:
    """In the terms of the built-in forecast: a counter's totals become rates."""
    cadence_seconds, is_rate = float(built_in["cadence"]), int(built_in["flags"]) & RATE
    read = partial(curve.rate_at, step_seconds=cadence_seconds) if is_rate else curve.value_at
    return {
        forecaster: value
        for forecaster, each in standings.items()
        if (value := read(each["curve"], ts, SLACK_CADENCES * cadence_seconds)) is not None
    }


def _winner(standings: dict[str, Standing], values: dict[str, float]) -> ServedForecast | None:
    able = [key for key, value in values.items() if standing.may_serve(standings[key], value)]
    if not able:
        return None
    best = min(able, key=lambda key: standing.error_share(standings[key]))
    return ServedForecast(best, values[best], standing.half_width(standings[best]))

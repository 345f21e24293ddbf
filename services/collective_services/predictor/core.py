"""The predictor's core: a frame in, the same rows out with a status and a forecast each.

A reading passes three steps, each a kernel over one column of the series table:

1. `preprocessing` gives it an event time (`clock`) and a `timeliness`, and
   sets aside late, repeated and invalid readings. It learns each series'
   `cadence` and `nature`, turns counters into rates, and unwraps angles.
2. `machines` sets aside those of a machine that is off, and picks the baseline for its mode.
3. `collective_ai.runtime.forecasting` forecasts the rest, and then learns from them.

Commands from the learner and from operators change which learned model is used (`versions`).
Predictors' curves compete with these models for the forecasts that users ask for (`outside`).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from collective_ai.core.statement import due_time
from collective_ai.runtime.arrays import Floats, Ints, Records, State
from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.forecaster import (
    FORECASTER,
    forecast_ahead,
    forecast_readings,
)
from collective_ai.runtime.forecasting.learned import LEARNED
from collective_ai.runtime.forecasting.status import HINDCAST, RATE, RowStatus
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.live_rooms import LiveRooms
from collective_ai.runtime.local_time import local_times
from collective_ai.runtime.protocol.commands import Command, ModelDecision
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.rooms import RoomSettings
from collective_ai.runtime.state.baselines import Baselines, per_mode
from collective_ai.runtime.state.eviction import runs_with_eviction
from collective_ai.runtime.state.label_texts import LABELS
from collective_ai.runtime.state.name_hints import NAME_HINT
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.predictor.machines import MACHINE, MODES, apply_machine_state
from collective_services.predictor.nature_hints import NatureHints
from collective_services.predictor.outside.selection import OutsideForecasters
from collective_services.predictor.preprocessing import PREPROCESSOR, describe_series, preprocess
from collective_services.predictor.public_forecast import (
    ForecastAnswer,
    PublicForecast,
    forecast_point,
    public_forecast,
)
from collective_services.predictor.versions import VERSIONS, ActiveModels

#: A time within this many cadences is that of the next reading, which has its own forecast.
NEXT_CADENCES = 1.5

COLUMNS: dict[str, np.dtype[Any]] = {
    "preprocessor": PREPROCESSOR,
    "name_hint": NAME_HINT,
    "labels": LABELS,
    "machine": MACHINE,
    "forecaster": FORECASTER,
    "versions": VERSIONS,
}
SPARSE_COLUMNS: dict[str, np.dtype[Any]] = {
    "modes": MODES,
    "forecaster": per_mode(FORECASTER),
    "model": LEARNED,
    "previous_model": LEARNED,
}


class Predictor:
    """One partition's forecasters. Output depends on the rows, never on how they were framed."""

    def __init__(self, settings: Settings, state: State | None = None) -> None:
        self._live_rooms = LiveRooms(settings, state)
        self.settings = self._live_rooms.settings
        self._hints = NatureHints()
        self.load(state)

    def load(self, state: State | None) -> None:
        """Replace the table, and all that is derived from it."""
        settings = self.settings
        series_max = settings.limits.series_per_partition
        self.table = SeriesTable(COLUMNS, SPARSE_COLUMNS, series_max, state)
        self._rules = SeriesRules(settings, self.table)
        self._hints.load(self.table, state)
        self._forecasters = Baselines(self.table, "forecaster", also_flagged=HINDCAST)
        self._versions = ActiveModels(self.table)
        self._outside = OutsideForecasters(self.table, self._rules)

    def step(self, frame: Frame) -> Frame:
        """A model's proposal or rollback comes out as a NOTICE. `frame` is left as it was."""
        forecasts, frame = np.zeros(len(frame), FORECAST), replace(frame, ts=frame.ts.copy())
        decisions: dict[int, ModelDecision] = {}
        start = 0
        self._outside.served.clear()
        for run in runs_with_eviction(self.table, frame):
            row_kind = int(run.row_kind[0])
            if row_kind <= LAST_READING_KIND:
                self._predict(run, forecasts[start : start + len(run)])
            elif row_kind == RowKind.PREDICTION:
                self._take_prediction(run, forecasts[start : start + 1])
            elif row_kind == RowKind.TICK:
                self._outside.sweep(float(run.arrival[0]))
            elif row_kind == RowKind.COMMAND and (
                decision := self._apply_command(run.name(0), run.literal(0))
            ):
                decisions[start] = decision
            start += len(run)
        return _with_notices(replace(frame, forecasts=forecasts, origin=None), decisions)

    def save(self) -> State:
        return self.table.save() | self._live_rooms.save() | self._hints.save()

    def forecast(
        self, name: str, horizon_seconds: float, points: int | None = None
    ) -> ForecastAnswer | None:
        """What is expected that long after the series' newest reading; None if it has no number."""
        row = self.table.row(name)
        if row < 0 or not self.table.columns["preprocessor"][row]["counter"]["readings"]:
            return None
        steps = np.linspace(0, horizon_seconds, (points or 1) + 1)
        ts = self.table.columns["preprocessor"]["ts"][row] + steps
        ahead = self._ahead(row, ts)
        curve = list(zip(ts, ahead, self._outside.ahead(name, ts, ahead), strict=True))[1:]
        return {
            **public_forecast(name, *curve[-1]),
            "points": [forecast_point(*point) for point in curve] if points else [],
            "forecasters": self._outside.views(row, name),
        }

    def natures(self) -> Records:
        """A `FORECAST` for each row of the table, with only what describes the series."""
        self._rules.refresh()
        return self._describe(slice(self.table.size))

    def forecasts_to_publish(self, stepped: Frame) -> list[PublicForecast]:
        """Of a frame that `step` has just returned, the rows for `forecasts.>`."""
        if not self.settings.rooms or stepped.forecasts is None:
            return []
        published = []
        for at in self.judged_rows(stepped, lambda room: room.forecasts).tolist():
            name, ts = stepped.name(at), float(stepped.ts[at])
            served = self._outside.served.get((name, ts))
            published.append(public_forecast(name, ts, stepped.forecasts[at], served))
        return published

    def judged_rows(self, stepped: Frame, is_wanted: Callable[[RoomSettings], bool]) -> Ints:
        """Of a frame that `step` has just returned, those whose series' settings are wanted."""
        self._rules.refresh()
        wanted = np.array([is_wanted(room) for room in self._rules.settings])
        if stepped.forecasts is None or not wanted.any():
            return np.zeros(0, np.int64)
        judged = (stepped.forecasts["status"] == RowStatus.JUDGED).nonzero()[0]
        rows = self.table.find(stepped.names, stepped.series[judged])
        found: Ints = judged[(rows >= 0) & wanted[self._rules.links["rule"][rows]]]
        return found

    def _predict(self, run: Frame, forecasts: Records) -> None:
        table, rules = self.table, self._rules
        rows = table.rows_for(run)
        rules.refresh()
        observed = np.empty(len(run))
        origins = np.zeros(len(run), np.uint8) if run.origin is None else run.origin
        readings = run.row_kind, run.ts, run.value, run.arrival, origins
        states, hints = table.columns["preprocessor"], self._hints.refreshed()
        preprocess(states, rules.records, rules.links, hints, rows, readings, forecasts, observed)
        local_ts = rules.local_times(rows, run.ts)
        if rules.has_modes or rules.can_be_off:
            apply_machine_state(table, rules, run, rows, local_ts, forecasts)
        models = table.sparse["model"]
        for states, indexes, by_mode in self._forecasters.batches(
            rows, forecasts, self._versions.forget
        ):
            slots = np.zeros_like(rows) if by_mode else models.slots.take(rows)
            model_rows = np.subtract(slots, 1, dtype=np.int64)  # Slot 0 stands for none.
            forecast_readings(
                states,
                indexes,
                models.records[1:],
                model_rows,
                run.ts,
                local_ts,
                observed,
                forecasts,
            )
        self._outside.compete(run, rows, forecasts)

    def _take_prediction(self, prediction: Frame, forecast: Records) -> None:
        """It takes a row, as in the comparator. If it shares its series' clock, it is corrected."""
        if (row := int(self.table.rows_for(prediction)[0])) >= 0:
            correction = self.table.columns["preprocessor"]["clock"]["correction"][row]
            lag = prediction.arrival[0] - prediction.ts[0]
            if abs(lag - correction) < abs(lag):
                prediction.ts[0] += correction
            self._outside.take(row, prediction)
            if (due := due_time(prediction.literal(0), float(prediction.ts[0]))) is not None:
                self._forecast_for_due(row, due, forecast)

    def _forecast_for_due(self, row: int, due: float, forecast: Records) -> None:
        """Skill is fair only against a forecast made at the same time. Its `cadence` marks it."""
        series = self.table.columns["preprocessor"][row]
        cadence = float(series["cadence"]["seconds"])
        if series["counter"]["readings"] and 0 < cadence < (due - series["ts"]) / NEXT_CADENCES:
            ahead = self._ahead(row, np.array([due]))[0]
            if not int(ahead["flags"]) & RATE:
                forecast["predicted"], forecast["cadence"] = ahead["predicted"], cadence

    def _ahead(self, row: int, ts: Floats) -> Records:
        self._rules.refresh()
        models = self.table.sparse["model"]
        mode, slot = self.table.columns["machine"]["mode"][row], models.slots[row]
        return forecast_ahead(
            self._forecasters.of(row)[mode],
            models.records[slot : slot + 1] if slot and not mode else models.records[:0],
            ts,
            local_times(ts, self._rules.of(row).timezone),
            self._describe(slice(row, row + 1)),
        )

    def _describe(self, rows: slice) -> Records:
        states, hints = self.table.columns["preprocessor"][rows], self._hints.refreshed()[rows]
        return describe_series(states, self._rules.records, self._rules.links[rows], hints)

    def _apply_command(self, name: str, command: Command) -> ModelDecision | None:
        if command["command"] == "set_rooms" and self._live_rooms.apply(command):
            self._rules.reset()
        if command["command"] == "tune" and self._live_rooms.tune(command):
            self._rules.reset()
        if command["command"] == "lend_natures":
            self._hints.lend(command)
        row = self.table.row(name)
        if row >= 0 and command["command"] == "propose_model":
            self._rules.refresh()
            return self._versions.adopt_if_better(row, command, bool(self._rules.of(row).mode_from))
        if row >= 0 and command["command"] == "roll_back":
            return self._versions.roll_back(row, command)
        return None


def _with_notices(frame: Frame, decisions: dict[int, ModelDecision]) -> Frame:
    if decisions:
        frame.row_kind, frame.value = frame.row_kind.copy(), frame.value.copy()
        frame.literals = dict(frame.literals)
        for row, decision in decisions.items():
            frame.rewrite(row, RowKind.NOTICE, decision)
    return frame

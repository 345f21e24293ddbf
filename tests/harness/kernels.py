"""Runs the forecaster and the detector on bare arrays."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.forecaster import (
    FORECASTER,
    forecast_ahead,
    forecast_readings,
)
from collective_ai.runtime.forecasting.learned import LEARNED, learned_model
from collective_ai.runtime.state.series_rules import RULE
from collective_services.comparator.detector import DETECTOR, FINDING, Kind, Readings, Stage, detect
from tests.harness.timeline import START

DAY_SECONDS = 86_400
DAY = 8640  # readings, at one every ten seconds


class Series:
    """One series' state, and all that was said of it so far."""

    def __init__(self, values=(), every=10, model=None, **config):
        self.forecaster, self.detector = np.zeros(1, FORECASTER), np.zeros(1, DETECTOR)
        self.model = learned_model(**model) if model else np.zeros(0, LEARNED)
        self.every, self.rules = every, rules(**config)
        self.forecasts, self.findings = np.zeros(0, FORECAST), np.zeros(0, FINDING)
        self.read(values)

    def read(self, values):
        values, before = np.array(values, np.float64), len(self.forecasts)
        ts = times(before + len(values), self.every)[before:]
        rows, forecasts = np.zeros(len(ts), np.int64), np.zeros(len(ts), FORECAST)
        forecasts["cadence"] = self.every
        model_rows = rows + len(self.model) - 1
        forecast_readings(self.forecaster, rows, self.model, model_rows, ts, ts, values, forecasts)
        findings = detect(self.detector, self.rules, Readings(rows, rows, ts, ts, forecasts))
        findings["index"] += before
        self.forecasts = np.concatenate([self.forecasts, forecasts])
        self.findings = np.concatenate([self.findings, findings])

    def ahead(self, ts):
        latest = np.zeros(1, FORECAST)
        latest["cadence"] = self.every
        return forecast_ahead(self.forecaster, self.model, ts, ts, latest)

    @property
    def gaps(self):
        return self.findings[self.findings["stage"] == Stage.GAP]

    @property
    def gaps_at(self):
        return self.gaps["index"].tolist()

    @property
    def life(self):
        """Each gap's kind and each ending, in order."""
        return [
            (Kind(kind) if stage == Stage.GAP else Stage(stage)).name.lower()
            for stage, kind in self.findings[["stage", "kind"]].tolist()
            if stage != Stage.ONGOING
        ]

    @property
    def errors(self):
        return abs(self.forecasts["observed"] - self.forecasts["predicted"])

    @property
    def widths(self):
        return self.forecasts["upper"] - self.forecasts["lower"]


def rules(**fields):
    records = np.zeros(1, RULE)
    for name, value in (
        {"sensitivity": 1, "lower_limit": -np.inf, "upper_limit": np.inf} | fields
    ).items():
        records[name] = value
    return records


def times(count, every=10):
    return START + every * np.arange(count, dtype=np.float64)


def daily_wave(count, every=10):
    return np.sin(2 * np.pi * times(count, every) / DAY_SECONDS)

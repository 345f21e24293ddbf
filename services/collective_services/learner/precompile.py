"""Runs each of the learner's kernels once, so that none is compiled while readings wait."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.learner import queries
from collective_services.learner.coalitions.lags import lags_within
from collective_services.learner.coalitions.moments import Moments
from collective_services.learner.coalitions.panels import Panel
from collective_services.learner.coalitions.relations import relation_of
from collective_services.learner.coalitions.responses import Lag
from collective_services.learner.families.cycles import job
from collective_services.learner.families.registry import BUILT_IN
from collective_services.learner.offline import OfflineLearner


def run_kernels() -> None:
    name, steps = series_name("room", "value"), np.arange(200)
    values = np.sin(steps**2.0) + 50.0 * (steps % 20 == 0)
    # The first reading comes twice, which history must put in order.
    frame = Frame.of([name], 0, 1e9 + 600.0 * steps.clip(1), values)
    frame.forecasts = forecasts = np.zeros(len(frame), FORECAST)
    forecasts["observed"], forecasts["status"] = values, RowStatus.JUDGED
    forecasts["lower"], forecasts["upper"] = -3, 3
    # Users' families stay out: `up` runs this before it forks, and they may start threads.
    offline = OfflineLearner(Settings.model_construct(), BUILT_IN)
    offline.core.keeps_published = True
    offline.step(frame)
    offline.restart()
    offline.round([name])
    learner = offline.core
    pair = np.array([values, values + np.cos(steps)])
    offline.run(Moments.of(pair, pair)).gains((0, 1))
    panel = Panel([0, 1], pair, pair, np.zeros(2), 1.0, steps.astype(float))
    offline.run(lags_within(panel))
    offline.run(relation_of(panel, {1: (0, Lag(1, 1.0))}, ["a", "b"], [False, False]))
    if readings := offline.run(learner.readings_of(name)):
        job(readings, 12_000.0)
    offline.run(queries.history(learner, {"name": name, "points": 2}))
    offline.run(queries.search(learner, {"words": "value", "root": "room", "limit": 1}))
    offline.run(queries.tree(learner, {"room": "", "limit": 1, "chosen": ["room"]}))
    offline.run(queries.search_rooms(learner, {"words": "room", "root": "", "limit": 1}))

"""The fitted numbers of paging. `python -m benchmarks.quality.paging.fit` writes weights.json."""

from importlib.resources import files
from typing import NamedTuple

import orjson


class Weights(NamedTuple):
    """`evidence` has the formulas that use them."""

    size_power: float
    marginal_size: float  # at which size alone counts for half
    duration_rate: float
    habit_power: float
    slow_power: float
    reach_power: float
    extent_unit: float
    extent_power: float
    span_readings: float  # the age at which an extent counts for half
    breadth_power: float
    company: float  # what a stray's reach counts for, where a witness counts 1
    precedent_power: float
    # What a drift or a change of volatility counts for, where an abrupt change counts 1.
    gradual_size: float
    gradual_duration: float
    gradual_witness: float
    outage_duration: float  # likewise, for a series that is silent, stuck or invalid
    chance_per_week: float  # healthy incidents of evidence 0 or more, for each series


FITTED = Weights(**orjson.loads(files(__package__).joinpath("weights.json").read_bytes()))

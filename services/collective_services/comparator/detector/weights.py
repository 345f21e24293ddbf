"""The scorer's fitted numbers. `python -m benchmarks.quality.detector.fit` writes weights.json."""

from importlib.resources import files
from typing import TypeAlias

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records
from collective_services.comparator.detector.features.evidence import CONTEXT_COUNT, CONTEXTS
from collective_services.comparator.detector.features.statistics import (
    COUNT,
    NAMES,
    STATISTICS,
    Kind,
)

#: Each statistic has a `threshold` and a `tail`, and each gap kind an exponent for some contexts.
#: A statistic may have exponents of its own instead.
NamedWeights: TypeAlias = dict[str, dict[str, float]]

WEIGHTS = np.dtype([("threshold", "f8"), ("tail", "f8"), ("contexts", "f8", CONTEXT_COUNT)])


def as_records(named: NamedWeights) -> Records:
    """One `WEIGHTS` record for each statistic."""
    records = np.zeros(COUNT, WEIGHTS)
    for at, name in enumerate(NAMES):
        own = named[Kind(STATISTICS[at]["kind"]).name.lower()] | named[name]
        exponents = [own.get(context, 0.0) for context in CONTEXTS]
        records[at] = named[name]["threshold"], named[name]["tail"], exponents
    return records


FITTED = as_records(orjson.loads(files(__package__).joinpath("weights.json").read_bytes()))

"""Fits the scorer's weights to labelled sets, and scores each set with and without it in the fit.

python -m benchmarks.quality.detector.fit FOLDER... [--write]

Folders are as for `benchmarks.quality.accuracy`, with one series in each file. The fit maximises
the sum of the sets' event F1 (for a folder called `nab`, its NAB score), with the decision smoothed
so that near misses count. Simulated everyday signals are always one more set, since the public ones
have no slow faults and no long calm. `--write` stores the result.
"""

import argparse
import json
import math
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np

from benchmarks.quality.accuracy import FALSE_ALERT_COST
from benchmarks.quality.detector import sets
from benchmarks.quality.detector.sets import ForecastSeries
from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_services.comparator.detector import scorer
from collective_services.comparator.detector import weights as stored
from collective_services.comparator.detector.departure import CALM_READINGS
from collective_services.comparator.detector.features.evidence import CONTEXTS, EVIDENCE
from collective_services.comparator.detector.features.statistics import NAMES, STATISTICS
from collective_services.comparator.detector.weights import NamedWeights, as_records

_YOUTH = {"youth": 0.4, "first_day": 0.4, "short_blocks": 0.3}
#: These say little of a held offset, so it has its own exponents for them.
_ABOUT_BLIPS = ("wide_band", "precedents")
#: Where the search starts, and what it is pulled back to. Only these weights are fitted.
START: NamedWeights = {
    **{name: {"threshold": 3.0, "tail": 0.3} for name in NAMES},
    "held": {"threshold": 5.5, "tail": 0.1, **dict.fromkeys(_ABOUT_BLIPS, 0.0)},
    "deviation": dict.fromkeys(CONTEXTS, 0.0) | _YOUTH,
    "drift": _YOUTH,
    "volatility": _YOUTH,
}
KEYS = [(group, name) for group, named in START.items() for name in named]
PULL_TO_START = 0.012
SMOOTHING = 0.12  # in the logarithm of the score
ROUNDS, STEPS, STEP_SIZE = 3, 30, 0.08
#: Each round weighs the readings whose score at its start is above this.
SCORE_MIN = 0.5
#: The sets are too short to show it, but a lower threshold would be passed by noise in a fleet.
THRESHOLD_MIN = 2.15
SIMULATED_SEEDS = range(4)
FALSE, UNSCORED = -1, -2
#: How much each kind of set counts. In the simulated one, every miss and false gap has a set price.
F1_WEIGHT, NAB_WEIGHT, SIMULATED_WEIGHT, SIMULATED_FALSE_COST = 0.75, 3.0, 0.75, 0.8
#: In noise with a heavy tail, a false gap costs only this share of that.
OUTLIER_COST = 0.15


class Table(NamedTuple):
    """The readings of one set that come near a gap."""

    evidence: Records
    rows: Ints  # numbered through the set
    faults: Ints  # which one each is in, or FALSE
    worths: Floats  # of catching the fault there, or the cost of a false gap
    fault_count: int


def tabulate(labelled: list[ForecastSeries], weights: Records, is_nab: bool) -> Table:
    parts, first_row, fault_count = [], 0, 0
    for series in labelled:
        trace, labels = np.zeros(len(series.ts), EVIDENCE), series.labels
        series.gaps(weights, trace)
        near = np.flatnonzero(_scores(trace, weights) > SCORE_MIN)
        rows = labels.times.searchsorted(series.ts[near])
        faults, worths = np.full(len(rows), FALSE), np.ones(len(rows))
        worths *= OUTLIER_COST if series.has_outliers else 1
        for start, end in labels.periods if is_nab else labels.faults:
            inside, is_scored = (start <= rows) & (rows <= end), end >= labels.first
            faults[inside] = fault_count if is_scored else UNSCORED
            fault_count += is_scored
            if is_nab:  # NAB gives half its points for how early a catch comes.
                worths[inside] = (
                    1 + np.tanh(2.5 * (end + 1 - rows[inside]) / (end + 1 - start))
                ) / 2
        kept = (rows >= labels.first) & (faults != UNSCORED)
        parts.append((trace[near[kept]], first_row + rows[kept], faults[kept], worths[kept]))
        first_row += len(labels.times) + CALM_READINGS
    return Table(*map(np.concatenate, zip(*parts, strict=True)), fault_count)


@numba.njit
def _scores(evidence: Records, weights: Records) -> Floats:
    scores, out = np.zeros(len(evidence)), np.zeros(1, scorer.SCORE)[0]
    for at, each in enumerate(evidence):
        scorer.score_timing(each, 1.0, out)
        if each.over_habit > 0:
            scorer.score_sizes(each, weights, 1.0, out)
        scores[at] = max(out.total, out.stuck, out.overstay, out.cycle_rate)
    return scores


@numba.njit
def _expected_counts(table: Table, weights: Records) -> tuple[float, float]:
    """Faults caught and false gaps, if the chance of a gap grew smoothly with the score."""
    chances = 1 / (1 + _scores(table.evidence, weights) ** (-1 / SMOOTHING))
    found, caught, false = np.zeros(table.fault_count), 0.0, 0.0
    for at, fault in enumerate(table.faults):
        if fault >= 0:
            caught += table.worths[at] * max(chances[at] - found[fault], 0)
            found[fault] = max(found[fault], chances[at])
            continue
        before, is_open = at - 1, 0.0  # A departure that is still open gives no second gap.
        while before >= 0 and table.rows[at] - table.rows[before] <= CALM_READINGS:
            before, is_open = before - 1, max(is_open, chances[before])
        false += table.worths[at] * max(chances[at] - is_open, 0)
    return caught, false


def _worth(name: str, table: Table, weights: Records) -> float:
    caught, false = _expected_counts(table, weights)
    if name == "nab":
        return NAB_WEIGHT * (caught - FALSE_ALERT_COST / 2 * false) / table.fault_count
    if name == "simulated":
        return SIMULATED_WEIGHT * (caught - SIMULATED_FALSE_COST * false) / table.fault_count
    return F1_WEIGHT * 2 * caught / (caught + false + table.fault_count)


def _named(point: Floats) -> NamedWeights:
    """A point holds changes from `START`: of a threshold's logarithm, or of an exponent."""
    named: NamedWeights = {group: {} for group in START}
    for (group, name), change in zip(KEYS, point.tolist(), strict=True):
        start = START[group][name]
        named[group][name] = round(
            start * math.exp(change) if name == "threshold" else start + change, 3
        )
    return named


def _lowest(group: str, name: str) -> float:
    """No threshold may be under its gate, and neither youth nor a tail may lower one."""
    if name == "threshold":
        lowest = max(THRESHOLD_MIN, STATISTICS["gate"][NAMES.index(group)])
        return math.log(lowest / START[group][name])
    return -np.inf if name == "swing" else -START[group][name]


def fit(labelled: dict[str, list[ForecastSeries]]) -> NamedWeights:
    point, lowest = np.zeros(len(KEYS)), np.array([_lowest(*key) for key in KEYS])
    for done in range(ROUNDS):
        weights = as_records(_named(point))
        tables = {name: tabulate(each, weights, name == "nab") for name, each in labelled.items()}

        def worth(point: Floats, tables: dict[str, Table] = tables) -> float:
            weights = as_records(_named(point))
            total = sum(_worth(name, table, weights) for name, table in tables.items())
            return total - PULL_TO_START * point @ point

        momentum = np.zeros(len(point))
        for step in range(STEPS):
            here, nudge = worth(point), 0.02
            slope = np.array([worth(each) - here for each in point + nudge * np.eye(len(point))])
            momentum += 0.3 * (slope / nudge - momentum)
            size = STEP_SIZE * (1 - step / STEPS) / (1 + done)
            point = np.maximum(point + size * momentum / (abs(momentum) + 0.01), lowest)
    return _named(point)


def report(
    labelled: dict[str, list[ForecastSeries]], simulated: list[ForecastSeries]
) -> NamedWeights:
    named = fit(labelled | {"simulated": simulated})
    print("set      in the fit: F1, caught, false, NAB score      left out: the same")
    for name, series in labelled.items():
        others = {other: each for other, each in labelled.items() if other != name}
        without = fit(others | {"simulated": simulated})
        print(f"{name:8}", *(_figures(series, each) for each in (named, without)), flush=True)
    return named


def _figures(labelled: list[ForecastSeries], named: NamedWeights) -> str:
    counts = sets.score(labelled, as_records(named))
    caught, events, false = (counts[key] for key in ("caught", "events", "false"))
    nab_score = 100 * counts["nab_points"] / counts["nab_possible"]
    f1 = 2 * caught / (caught + false + events)
    return f"{f1:12.3f} {caught:6}/{events:<4} {false:6} {nab_score:8.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    labelled = {each.name: list(sets.from_folder(each)) for each in options.folders}
    text = json.dumps(report(labelled, list(sets.simulated(SIMULATED_SEEDS))), indent=2) + "\n"
    if options.write:
        Path(stored.__file__).with_suffix(".json").write_text(text)
    else:
        print(text)


if __name__ == "__main__":
    main()

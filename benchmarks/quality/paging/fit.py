"""Fits the weights of paging to labelled sets, and scores each set with and without it in the fit.

python -m benchmarks.quality.paging.fit FOLDER... [--cold FOLDER...] [--score-only FOLDER...]

Folders are as for `benchmarks.quality.accuracy`. The fit maximises the mean event F1 over the
sets, with the decision to page smoothed so that near misses count. `--write` stores the result.
Files of the `--cold` sets also count as new deployments, started at several later times.
"""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numba
import numpy as np

from benchmarks.quality.paging import sets
from benchmarks.quality.paging.sets import RecordedFile
from collective_services.focus.incidents.wording import span
from collective_services.focus.paging import evidence
from collective_services.focus.paging import weights as fitted
from collective_services.focus.paging.evidence import Observation
from collective_services.focus.paging.weights import Weights

#: Each weight's lower bound, start and upper bound. The sets have few lasting faults, no fleet
#: and no labelled outages, so the bounds keep what those need: whatever lasts pages in the end,
#: and the marginal gaps of steady noise do not. The fit does not see the cap on doubtful pages, so
#: they also keep a lone series' repeated faults clear of the threshold.
RANGES = {
    "size_power": (0.2, 0.5, 2.0),
    "marginal_size": (0.25, 0.4, 1.0),
    "duration_rate": (0.11, 0.15, 0.5),
    "habit_power": (1.0, 1.5, 2.0),
    "slow_power": (0.1, 0.5, 1.0),
    "reach_power": (0.1, 0.5, 1.0),
    "extent_unit": (1.0, 1.6, 4.0),
    "extent_power": (2.0, 6.0, 8.0),
    "span_readings": (100.0, 500.0, 2000.0),
    "breadth_power": (1.0, 2.5, 3.0),
    "company": (0.1, 0.6, 2.0),
    "precedent_power": (0.3, 0.5, 0.55),
    "gradual_size": (0.02, 0.2, 1.0),
    "gradual_duration": (0.25, 0.3, 1.0),
    "gradual_witness": (0.1, 0.3, 1.0),
    "outage_duration": (0.5, 0.7, 1.0),
    "chance_per_week": (0.05, 0.08, 0.1),
}
LOWEST, START, HIGHEST = (np.log(column) for column in zip(*RANGES.values(), strict=True))
SMOOTHING = 0.25  # in units of evidence
PULL_TO_START = 1e-3
STEPS = (0.4, 0.2, 0.1)  # of the search, in the logarithm of a weight
SURE = 0.999
FALSE, UNSCORED = -1, -2
COLD_STARTS = (1, 2, 3)  # Start 0 is only scored.

Sets = dict[str, list[RecordedFile]]

OBSERVATION = np.dtype([(name, "f8") for name in Observation._fields])
CONTEXT = np.dtype(
    [("incident", "i8"), ("member", "i8"), ("fault", "i8"), ("rise", "f8"), ("strays", "f8")]
)

_weigh, _extent_of = numba.njit(evidence.weigh), numba.njit(evidence.extent_of)
_evidence_of = numba.njit(evidence.evidence_of)


class Table(NamedTuple):
    """Each time that a member of one set was weighed."""

    observations: np.ndarray
    contexts: np.ndarray  # `rise` is the threshold above ln(chance_per_week)
    faults: int


def observe(files: list[RecordedFile], weights: Weights) -> Table:
    observations, contexts, numbers, faults = [], [], {}, 0
    for index, file in enumerate(files):
        for incident, name, time, seen, threshold, strays in _weighings(file, weights):
            rows = file.labels.scored_rows([time])
            fault = file.labels.fault_at(rows)[0] if len(rows) else UNSCORED
            keys = (index, incident), (index, incident, name)
            ids = (numbers.setdefault(key, len(numbers)) for key in keys)
            rise = threshold - math.log(weights.chance_per_week)
            contexts.append((*ids, fault + faults if fault >= 0 else fault, rise, strays))
            observations.append(tuple(seen))
        faults += len(file.labels.faults)
    return Table(np.array(observations, OBSERVATION), np.array(contexts, CONTEXT), faults)


def _weighings(file: RecordedFile, weights: Weights) -> list[tuple]:
    focus, found = sets.new_focus(weights), []
    add, add_company, latest = focus.pager.add, focus.pager.add_company, {}

    def note(incident, name, strays):
        if seen := latest.get((incident.serial, name)):
            threshold = focus.pager.threshold("normal", incident.last_time, seen.age_readings)
            found.append((incident.serial, name, incident.last_time, seen, threshold, strays))

    def add_and_note(incident, name, seen):
        latest[incident.serial, name] = seen
        note(incident, name, 0.0)
        add(incident, name, seen)

    def add_company_and_note(incident, name, series):
        note(incident, name, series)
        add_company(incident, name, series)

    focus.pager.add, focus.pager.add_company = add_and_note, add_company_and_note
    focus.step(file.events)
    return found


@numba.njit
def smooth_f1(weights: Weights, table: Table) -> float:
    """The event F1 if each incident paged with a chance that rises as it nears the threshold."""
    count = 2 * len(table.contexts)
    strength, witnesses, best, company, extent, paged = np.zeros((6, count))
    missed, false = np.ones(table.faults), 0.0
    for at, context in enumerate(table.contexts):
        incident, member = context.incident, context.member
        if paged[incident] > SURE:
            continue
        seen = table.observations[at]
        by_size, by_duration, witness = _weigh(weights, seen)
        strength[incident] = max(strength[incident], by_size + by_duration)
        witnesses[incident] += max(witness - best[member], 0)
        best[member], best[incident] = max(best[member], witness), max(best[incident], witness)
        company[incident] = max(company[incident], context.strays * best[member])
        extent[incident] = max(extent[incident], _extent_of(weights, seen, context.strays))
        others = witnesses[incident] - best[incident]
        value = _evidence_of(
            weights, strength[incident], others, company[incident], extent[incident]
        )
        margin = value - math.log(weights.chance_per_week) - context.rise
        pages_now = max((1 + math.tanh(margin / SMOOTHING / 2)) / 2 - paged[incident], 0)
        paged[incident] += pages_now
        if context.fault >= 0:
            missed[context.fault] *= 1 - pages_now
        false += pages_now * (context.fault == FALSE)
    caught = table.faults - missed.sum()
    return 2 * caught / (caught + false + table.faults)


def fit(tables: list[Table]) -> Weights:
    def worth(point: np.ndarray) -> float:
        f1 = mean(smooth_f1(_weights_at(point), table) for table in tables)
        return f1 - PULL_TO_START * ((point - START) ** 2).sum()

    return _weights_at(_climb(worth, START))


def _climb(worth: Callable[[np.ndarray], float], point: np.ndarray) -> np.ndarray:
    """Step along each axis in turn for as long as that helps, then try smaller steps."""
    axes, best = np.vstack([np.eye(len(point)), -np.eye(len(point))]), worth(point)
    for step in STEPS:
        before = -np.inf
        while best > before:
            before = best
            for axis in axes:
                tried = np.clip(point + step * axis, LOWEST, HIGHEST)
                if (value := worth(tried)) > best:
                    point, best = tried, value
    return point


def _weights_at(point: np.ndarray) -> Weights:
    return Weights(
        **{name: float(f"{x:.3g}") for name, x in zip(RANGES, np.exp(point), strict=True)}
    )


def report(fitted_on: Sets, cold: Sets, scored_only: Sets) -> Weights:
    """The `cold` starts of all sets together count as one more set."""
    tables = {name: observe(files, _weights_at(START)) for name, files in fitted_on.items()}

    def fit_without(left_out: str | None) -> Weights:
        kept = [table for name, table in tables.items() if name != left_out]
        young = [file for name, files in cold.items() if name != left_out for file in files]
        return fit([*kept, observe(young, _weights_at(START))] if young else kept)

    weights = fit_without(None)
    print(weights)
    _print_row("set", "event F1", "left out", "caught", "false", "delay, rows", "delay")
    for name, files in (fitted_on | scored_only).items():
        without = fit_without(name) if name in fitted_on and len(fitted_on) > 1 else weights
        score, left_out = sets.score(files, weights), sets.score(files, without)
        caught = f"{score.counts['caught']}/{score.counts['events']}"
        delays = median(score.delays_rows or [0]), span(median(score.delays_seconds or [0]))
        _print_row(
            name, f"{score.f1:.3f}", f"{left_out.f1:.3f}", caught, score.counts["false"], *delays
        )
    return weights


def _print_row(*cells: object) -> None:
    print("".join(f"{cell!s:>13}" for cell in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    for option in ("--cold", "--score-only"):
        parser.add_argument(option, nargs="+", default=[], type=Path, metavar="FOLDER")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    groups = options.folders, options.score_only
    fitted_on, scored_only = ({e.name: list(sets.record(e)) for e in group} for group in groups)
    cold = {each.name: list(sets.record_cold(each, COLD_STARTS)) for each in options.cold}
    if first_days := [file for each in options.cold for file in sets.record_cold(each, [0])]:
        scored_only["first days"] = first_days
    weights = report(fitted_on, cold, scored_only)
    if options.write:
        text = json.dumps(weights._asdict(), indent=2)
        Path(fitted.__file__).with_suffix(".json").write_text(text + "\n")


if __name__ == "__main__":
    main()

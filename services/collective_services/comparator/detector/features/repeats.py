"""How long a value repeats, against how long this series' values ever do.

A series may rest on some values, as solar power does on zero at night and on its inverter's limit
at noon. Those have their own longest runs, so they do not excuse a freeze on any other value.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A series that has changed less often than this is a set-point, and cannot be stuck.
CHANGES_MIN = 30
#: Run lengths have geometric tails, so four times the longest is next to impossible by chance.
RUN_MARGIN = 4.0
RUN_READINGS_MIN = 30.0
#: The longest run is forgotten over about twenty thousand changes.
RUN_FADE = 5e-5
RESTS = 2
#: At its highest or lowest value a series may be saturated, and has this long to move again.
SATURATED_SECONDS = 12 * 3600

REST = np.dtype([("value", "f8"), ("longest", "f8")])
REPEATS = np.dtype(
    [
        ("value", "f8"),
        ("run", "f4"),
        ("longest", "f4"),  # at any value but the `rests`
        ("changes", "i8"),
        ("lowest", "f8"),
        ("highest", "f8"),
        ("rests", REST, RESTS),
    ]
)


@borrowing_kernel
def observe(repeats: Record, value: float) -> float:
    """Take in a reading, and return the size of its step from the one before."""
    step = abs(value - repeats.value) if repeats.run > 0 else 0.0
    if step > 0:
        repeats.longest *= 1 - RUN_FADE
        if repeats.run > repeats.longest + 1:
            _learn_run(repeats)
        repeats.longest = max(repeats.longest, 1.0)
        repeats.changes += 1
        repeats.run = 0
    if repeats.changes == 0:
        repeats.lowest = repeats.highest = value
    repeats.lowest, repeats.highest = min(repeats.lowest, value), max(repeats.highest, value)
    repeats.value = value
    repeats.run += 1
    return float(step)


@borrowing_kernel
def ratio(repeats: Record, cadence: float, missed_movement: float) -> float:
    """The present run over its threshold: above 1 if the series is stuck.

    A run need only be unusual, and not far too long, if a usual movement has failed to come:
    `missed_movement` is that movement over its own threshold.
    """
    if repeats.changes < CHANGES_MIN:
        return 0.0
    run, longest = repeats.run - 1.0, _longest_here(repeats)
    is_extreme = repeats.value in (repeats.lowest, repeats.highest)
    saturated = SATURATED_SECONDS / (cadence + TINY) if is_extreme else 0.0
    too_long = run / max(RUN_READINGS_MIN, RUN_MARGIN * longest, saturated)
    unusual = run / max(RUN_READINGS_MIN, longest, saturated / 2)
    return float(max(too_long, min(unusual, missed_movement)))


@borrowing_kernel
def _longest_here(repeats: Record) -> float:
    longest = np.float64(repeats.longest)
    for at in range(RESTS):
        if repeats.rests[at].value == repeats.value:
            longest = max(longest, repeats.rests[at].longest)
    return float(longest)


@borrowing_kernel
def _learn_run(repeats: Record) -> None:
    """A run that was far too long is learned only in part, so it is found next time too."""
    run, shortest = float(np.float64(repeats.run)), 0
    if repeats.changes >= CHANGES_MIN and repeats.value not in (repeats.lowest, repeats.highest):
        run = min(run, max(RUN_READINGS_MIN, RUN_MARGIN * _longest_here(repeats)))
    for at in range(RESTS):
        rest = repeats.rests[at]
        if rest.value == repeats.value:
            rest.longest = max(rest.longest, run)
            return
        shortest = at if rest.longest < repeats.rests[shortest].longest else shortest
    rest = repeats.rests[shortest]
    repeats.longest = max(repeats.longest, min(run, rest.longest))
    if run > rest.longest:
        rest.value, rest.longest = repeats.value, run

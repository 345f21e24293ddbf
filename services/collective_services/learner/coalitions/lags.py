"""Finds the series that follow another late, as an oven's temperature follows its power.

A cheap screen of all pairs names each series' likeliest driver. Only that pair is then fitted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.forecasting.relations import DELAY_MAX
from collective_ai.runtime.kernels import kernel
from collective_ai.runtime.settings.coalitions import MEMBERS_MAX
from collective_services.learner.coalitions.fitting import WHOLE_ROUNDS_MIN
from collective_services.learner.coalitions.moments import (
    LINK_SURPRISE,
    RIDGE,
    Block,
    links_of,
    standardized,
)
from collective_services.learner.coalitions.panels import Panel
from collective_services.learner.coalitions.responses import (
    COARSE_STEPS,
    ERROR_SHARE_MAX,
    FINE_STEPS,
    PROMPT,
    Follower,
    Lag,
    ResponseFit,
    lagged,
)
from collective_services.learner.coalitions.values import vote_weight
from collective_services.learner.jobs import Job, WorkDone

#: Each follower's driver and lag. Series are numbered as in `Panel.series`.
Lags: TypeAlias = dict[int, tuple[int, Lag]]

#: The screen compares the changes in means over so many readings, and tries delays this far apart.
BLOCK_READINGS = 8
SCREENED_INERTIAS = (1.0, 3.0, 12.0, 48.0)
SCREENED_CORRELATION_MIN = 0.5
#: A review fits only so many pairs, the likeliest first.
PAIRS_MAX = 64
#: A follower joins if its response explains nine tenths of its variance.
FOLLOWER_GAIN_MIN = -math.log(1 - 0.9) / 2
#: In standard deviations. Few pairs get as far as this test, so chance has few tries.
FITTED_LINK_SURPRISE = 4.0
_WORK_PER_SCREEN, _WORK_PER_POINT, _WORK_PER_PRODUCT = 15.0, 0.004, 0.0001


class Lead(NamedTuple):
    """Rows of a panel, one of which may follow the other."""

    correlation: float
    follower: int
    driver: int
    lag: Lag


def join_followers(
    panel: Panel, blocks: Sequence[Block], votes: Sequence[int]
) -> Job[tuple[list[Block], Lags]]:
    """Merge each follower's coalition with its driver's, where they fit in one."""
    block_of = {member: block for block in blocks for member in block}
    independent = panel.values.shape[1] / (2 * BLOCK_READINGS)
    least = max(math.tanh(LINK_SURPRISE / math.sqrt(independent)), SCREENED_CORRELATION_MIN)
    leads = [lead for lead in (yield from _screen(panel.values)) if lead.correlation > least]
    lags: Lags = {}
    for lead in leads[:PAIRS_MAX]:
        pair = (lead.follower, lead.driver)
        merged = tuple(sorted({member for each in pair for member in block_of.get(each, (each,))}))
        if len(merged) > MEMBERS_MAX or not (fitted := (yield from _fit(panel, lead, ()))):
            continue
        gain = -math.log(fitted.held_out_error(fitted.residuals))
        is_worth_it = gain * vote_weight(votes[lead.follower]) > FOLLOWER_GAIN_MIN
        if is_worth_it and (yield from _is_linked(panel, lead._replace(lag=fitted.lag))):
            lags[panel.series[lead.follower]] = (panel.series[lead.driver], fitted.lag)
            block_of |= dict.fromkeys(merged, merged)
    return sorted(set(block_of.values())), lags


def lags_within(panel: Panel) -> Job[Lags]:
    """The lags among series that are known to belong together, and so need no proof of a link."""
    lags: Lags = {}
    for lead in (yield from _screen(panel.values)):
        rest = [row for row in range(len(panel.series)) if row not in (lead.follower, lead.driver)]
        fitted = yield from _fit(panel, lead, ())
        if rest and not fitted:  # A second input can hide a lag.
            fitted = yield from _fit(panel, lead, rest)
        if fitted:
            lags[panel.series[lead.follower]] = (panel.series[lead.driver], fitted.lag)
    return lags


def _screen(values: Floats) -> Job[list[Lead]]:
    """Each series' likeliest driver, of those that it matches better late than at once."""
    scores, count = standardized(values), len(values)
    own = _changes(scores, 1.0)
    unexplained_at_once = 1 - (own @ own.T) ** 2
    best = [Lead(0.0, row, row, PROMPT) for row in range(count)]
    for inertia in SCREENED_INERTIAS:
        changes = _changes(scores, inertia)
        yield WorkDone(_WORK_PER_POINT * values.size)
        for shift in range(inertia == 1, DELAY_MAX // BLOCK_READINGS + 2):
            shared = (own[:, shift:] @ changes[:, : changes.shape[1] - shift].T) ** 2
            shared[1 - shared >= ERROR_SHARE_MAX * unexplained_at_once - RIDGE] = 0
            np.fill_diagonal(shared, 0)
            lag, drivers = (
                Lag(min(shift * BLOCK_READINGS, DELAY_MAX), inertia),
                shared.argmax(axis=1),
            )
            for row, correlation in enumerate(np.sqrt(shared.max(axis=1)).tolist()):
                if correlation > best[row].correlation:
                    best[row] = Lead(correlation, row, int(drivers[row]), lag)
            yield WorkDone(
                _WORK_PER_SCREEN + _WORK_PER_PRODUCT * count * own.size + _WORK_PER_POINT * count**2
            )
    return sorted((lead for lead in best if lead.correlation), reverse=True)


def _fit(panel: Panel, lead: Lead, others: Sequence[int]) -> Job[ResponseFit | None]:
    """The follower's response, if it is clearly better with a lag than without."""
    values = panel.values[[lead.follower, lead.driver, *others]]
    is_whole = np.isfinite(values).all(axis=0)
    values = values.compress(is_whole, axis=1)
    if values.shape[1] < WHOLE_ROUNDS_MIN or not (spread := values.std(axis=1)).all():
        return None
    scores = (values - values.mean(axis=1)[:, None]) / spread[:, None]
    follower = Follower(scores[0], scores[1], scores[2:], panel.ticks[is_whole])
    fitted = yield from follower.search(lead.lag, (*COARSE_STEPS, FINE_STEPS[0]))
    return fitted if fitted.beats((yield from follower.fit(PROMPT)).residuals) else None


def _is_linked(panel: Panel, lead: Lead) -> Job[bool]:
    """Whether the driver's surprises reach the follower. Any two daily cycles fit with some lag."""
    errors = standardized(panel.errors[[lead.follower, lead.driver]])
    errors[1] = lagged(errors[1], lead.lag)
    return bool((yield from links_of(errors, FITTED_LINK_SURPRISE))[0])


@kernel
def _changes(scores: Floats, inertia: float) -> Floats:
    """Each row lagged and summed in blocks; then its changes over two blocks, at length 1."""
    sums = np.zeros(scores.shape[1] // BLOCK_READINGS)
    changes = np.empty((len(scores), len(sums) - 2))
    for row in range(len(scores)):
        level, length = scores[row, 0], RIDGE
        for block in range(len(sums)):
            sums[block] = 0.0
            for at in range(block * BLOCK_READINGS, (block + 1) * BLOCK_READINGS):
                level += (scores[row, at] - level) / inertia
                sums[block] += level
            if block >= 2:
                changes[row, block - 2] = sums[block] - sums[block - 2]
                length += changes[row, block - 2] ** 2
        for block in range(changes.shape[1]):
            changes[row, block] /= math.sqrt(length)
    return changes

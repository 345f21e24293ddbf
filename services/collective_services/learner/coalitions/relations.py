"""Makes a coalition into the relation that the comparator checks.

The members that move at once imply one another, each by a line or, if that is clearly better, with
a curve. One that lags is implied by those and by its response. It implies none of them, since it
says what they did a while ago.
"""

from collections.abc import Sequence

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.forecasting.relations import CURVE_TERMS
from collective_ai.runtime.protocol.commands import MemberResponse, Relation, RelationMember
from collective_services.learner.coalitions.fitting import (
    WHOLE_ROUNDS_MIN,
    Fit,
    fit,
    is_predicted,
    thresholds,
)
from collective_services.learner.coalitions.lags import Lags
from collective_services.learner.coalitions.moments import RIDGE
from collective_services.learner.coalitions.panels import Panel
from collective_services.learner.coalitions.responses import (
    FINE_STEPS,
    LINE_TERMS,
    PROMPT,
    Follower,
    Lag,
    ResponseFit,
)
from collective_services.learner.jobs import Job, WorkDone

#: A curve is fitted only if the powers of one member explain this share of another's residual.
CURVED_SHARE_MIN = 0.15
#: The threshold and noise of a member that is not judged. JSON has no infinity.
NEVER = 1e30
_WORK_TO_FIT, _WORK_PER_POINT = 400.0, 0.08


def relation_of(
    members: Panel, lags: Lags, event_types: Sequence[str], is_rate: Sequence[bool]
) -> Job[Relation | None]:
    """None if the members have too few moments in common, or one does not vary in them."""
    yield WorkDone(_WORK_TO_FIT + _WORK_PER_POINT * members.values.size)
    is_whole = np.isfinite(members.values).all(axis=0)
    values = members.values.compress(is_whole, axis=1)
    followers = {row: lags[series] for row, series in enumerate(members.series) if series in lags}
    prompt = [row for row in range(len(values)) if row not in followers]
    if values.shape[1] < WHOLE_ROUNDS_MIN or (line := _line_among(values, prompt)) is None:
        return None
    model = _Model(line, values, members.ticks[is_whole])
    yield from model.add_curves(prompt)
    known = list(prompt)
    for row, (driver, lag) in followers.items():
        yield from model.add_lag(row, members.series.index(driver), known, lag)
        known.append(row)  # Were two followers to imply each other, a fault of both would not show.
    is_judged = is_predicted(line, values)
    limits = thresholds(line.residuals, line.noise)
    described: list[RelationMember] = []
    for row, errors in enumerate(members.errors):
        recent = errors[np.isfinite(errors)][-values.shape[1] // 2 :]
        own_error = np.sqrt(recent @ recent / max(len(recent), 1)) or line.spread[row]
        member: RelationMember = {
            "event_type": event_types[row],
            "is_rate": is_rate[row],
            "offset_seconds": float(members.offsets[row]),
            "mean": float(line.mean[row]),
            "spread": float(line.spread[row]),
            "own_error": float(own_error),
            "weights": line.weights[row].tolist(),
            "reach": float(line.reach[row]),
            "noise": float(line.noise[row]) if is_judged[row] else NEVER,
            "threshold": float(limits[row]) if is_judged[row] else NEVER,
        }
        if row in model.responses:
            member["response"] = model.responses[row]
        described.append(member)
    return {
        "members": described,
        "cadence_seconds": members.cadence_seconds,
        "readings": values.shape[1],
        "explained": float(1 - np.mean(line.noise[is_judged] ** 2)) if is_judged.any() else 0.0,
    }


def _line_among(values: Floats, rows: list[int]) -> Fit | None:
    """A fit of all members, in which only these imply one another."""
    if len(rows) == len(values):
        return fit(values)
    size, spread = len(values), values.std(axis=1)
    if not spread.all():
        return None
    weights, residuals = np.zeros((size, size)), np.zeros_like(values)
    line = Fit(values.mean(axis=1), spread, weights, np.zeros(size), np.ones(size), residuals)
    if len(rows) > 1 and (part := fit(values[rows])):
        for whole, fitted in zip(line, part, strict=True):
            whole[np.ix_(rows, rows) if whole is weights else rows] = fitted
    return line


class _Model:
    """Gives members responses, and changes their rows of a linear fit to match."""

    def __init__(self, line: Fit, values: Floats, ticks: Floats) -> None:
        self._line, self._ticks = line, ticks
        self._scores = (values - line.mean[:, None]) / line.spread[:, None]
        self.responses: dict[int, MemberResponse] = {}

    def add_curves(self, rows: list[int]) -> Job[None]:
        if len(rows) < 2:
            return
        shares = _curved_shares(self._line.residuals[rows], self._scores[rows])
        for row, share in zip(rows, shares, strict=True):
            if share.max() > CURVED_SHARE_MIN:
                driver = rows[share.argmax()]
                others = [each for each in rows if each not in (row, driver)]
                fitted = yield from (follower := self._follower(row, driver, others)).fit(PROMPT)
                if fitted.beats(self._line.residuals[row]):
                    self._adopt(row, others, fitted, follower.describe(fitted, driver))

    def add_lag(self, row: int, driver: int, known: list[int], lag: Lag) -> Job[None]:
        others = [each for each in known if each != driver]
        follower = self._follower(row, driver, others)
        curved = yield from follower.search(lag, FINE_STEPS)
        straight = yield from follower.fit(curved.lag, LINE_TERMS)
        fitted = curved if curved.beats(straight.residuals) else straight
        self._adopt(row, others, fitted, follower.describe(fitted, driver))

    def _follower(self, row: int, driver: int, others: list[int]) -> Follower:
        scores = self._scores
        return Follower(scores[row], scores[driver], scores[others], self._ticks)

    def _adopt(
        self, row: int, others: list[int], fitted: ResponseFit, response: MemberResponse
    ) -> None:
        line = self._line
        line.weights[row] = 0
        line.weights[row, others] = fitted.weights
        line.reach[row], line.noise[row] = fitted.reach, fitted.noise
        line.residuals[row] = fitted.residuals
        self.responses[row] = response


def _curved_shares(residuals: Floats, scores: Floats) -> Floats:
    """The share of each member's residual (a row) that a cubic of each other member explains."""
    residuals = residuals - residuals.mean(axis=1)[:, None]
    residuals /= np.sqrt((residuals**2).sum(axis=1) + RIDGE)[:, None]
    shares = np.empty((len(scores), len(scores)))
    for driver, score in enumerate(scores):
        powers = np.array([np.ones_like(score), score, square := score * score, square * score])
        along = powers @ residuals.T
        moments = powers @ powers.T + RIDGE * len(score) * np.eye(CURVE_TERMS)
        shares[:, driver] = (along * np.linalg.solve(moments, along)).sum(axis=0)
    np.fill_diagonal(shares, 0)
    return shares

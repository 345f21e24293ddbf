"""Runs the agent's tasks in one partition of the learner: surveys, backtests, loans, recalls."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from collective_ai.runtime.forecasting.status import nature_name
from collective_ai.runtime.names import in_subtree, split_name
from collective_ai.runtime.protocol.commands import ProposeModel, RollBack
from collective_services.learner.core import Learner
from collective_services.learner.jobs import Job, WorkDone
from collective_services.learner.natures import voters
from collective_services.learner.refit.refitter import READINGS_MIN
from collective_services.learner.refit.warm_start import YOUNG_SECONDS
from collective_services.peers.handoff.owners import RoomOwner, remote_owner
from collective_services.peers.local_peer import audience_of
from collective_services.peers.protocol.records import BacktestResult, ModelScope
from collective_services.peers.sharing import backtests
from collective_services.peers.sharing.tasks import (
    AdmittedModel,
    BacktestTask,
    OfferedShape,
    PartitionReport,
    PartitionTask,
    combined,
)
from collective_services.peers.state.survey import (
    BORROWERS_NAMED_MAX,
    CANDIDATES_PER_GROUP,
    GROUPS_MAX,
    Borrowers,
    OfferCandidate,
    SeriesGroup,
    Survey,
)

SERIES_PER_STEP = 1000
SERIES_PER_BACKTEST_MAX = 8
LOANS_PER_TASK_MAX, LOANS_PER_SERIES_MAX = 12, 8
RECALLS_PER_TASK_MAX = 2000
# A series tries again to borrow, or to offer, when its history has grown by this factor.
RETRY_GROWTH = 1.25


class GroupMembers(NamedTuple):
    """Series that have one scope and are shared with the same peers."""

    scope: ModelScope
    audience: tuple[str, ...]
    young: list[str]
    old: list[str]
    natures: Counter[str]


class PartitionAgent:
    def __init__(self, learner: Learner) -> None:
        self._learner, self._settings = learner, learner.settings.peers
        self._generation = learner.table.generation
        self._groups: list[GroupMembers] = []  # as of the latest task
        self._tried: dict[str, tuple[int, int]] = {}  # readings and loans at the last try
        self._without_shape: dict[str, int] = {}  # readings when a series last had nothing to offer

    def run_task(self, task: PartitionTask) -> Job[PartitionReport]:
        """The commands in the report are for the caller to send."""
        self._groups, rooms = yield from self._group_series(task.room_owners)
        self._clear_stale_caches()
        recalls = self._learner.versions.withdraw(lambda origin: _offer(origin) in task.recall)
        loans = yield from self._lend(task.lend)
        shapes = {}
        for name in task.shapes:
            if shape := (yield from self._shape(name, name in task.chosen)):
                shapes[name] = shape
        groups = tuple(self._summarize(group, task.chosen) for group in self._groups[:GROUPS_MAX])
        commands: list[tuple[str, Any]] = [*recalls[:RECALLS_PER_TASK_MAX], *loans]
        survey = Survey(groups=groups, borrowers=self._borrowers(), rooms=rooms)
        return PartitionReport(survey=survey, shapes=shapes, commands=commands)

    def run_backtest(self, task: BacktestTask) -> Job[BacktestResult]:
        """For this peer's own use, only young series count: they are the ones that would borrow."""
        names = [
            name
            for group in self._groups
            if task.shared_with in (None, *group.audience)
            and not group.scope.differences(task.scope)
            for name in (group.old + group.young if task.shared_with else group.young)
        ]
        results = [
            BacktestResult(verdict="UNKNOWN", reason=f"a backtest needs {READINGS_MIN} readings")
        ]
        for name in names[:: len(names) // SERIES_PER_BACKTEST_MAX + 1]:
            if results[-1].verdict != "PASS" and (
                readings := (yield from self._learner.readings_of(name))
            ):
                has_borrowed = self._borrowed(name) is not None
                results.append(
                    (yield from backtests.evaluate_offer(readings, task.model, has_borrowed))
                )
        return combined(results)

    def _group_series(
        self, owners: tuple[RoomOwner, ...]
    ) -> Job[tuple[list[GroupMembers], dict[str, int]]]:
        names, stats = self._learner.table.names, self._learner.stats.copy()
        columns = ["cadence", "first_ts", "last_ts", "unit", "is_rate", "nature"]
        may_vote = voters(self._learner.table)
        groups: dict[tuple[Any, ...], GroupMembers] = {}
        rooms: dict[str, tuple[Any, ...]] = {}
        sizes: Counter[str] = Counter()
        for start in range(0, len(stats), SERIES_PER_STEP):
            rows = enumerate(stats[start : start + SERIES_PER_STEP][columns].tolist(), start)
            for row, (interval, first_ts, last_ts, unit, is_rate, nature) in rows:
                room, event_type = split_name(name := names[row])
                if owners and remote_owner(room, owners):  # Only its history is still here.
                    continue
                sizes[room] += 1
                if interval:
                    cadence = float(f"{interval:.2g}")
                    if room not in rooms:
                        rooms[room] = self._audience_and_tags(room)
                    key: tuple[Any, ...] = (event_type, unit, is_rate, cadence, *rooms[room])
                    group = groups.get(key) or groups.setdefault(key, _group(*key))
                    (group.young if last_ts - first_ts < YOUNG_SECONDS else group.old).append(name)
                    if may_vote[row]:
                        group.natures[nature_name(nature)] += 1
            yield WorkDone(3 * SERIES_PER_STEP)
        roots = {root for peer in self._settings.known.values() for root in peer.share}
        shared = {r: sum(n for room, n in sizes.items() if in_subtree(room, r)) for r in roots}
        return sorted(groups.values(), key=lambda g: not (g.audience or g.young)), shared

    def _clear_stale_caches(self) -> None:
        """Eviction renumbers the table, and leaves names behind in these caches."""
        if self._generation != self._learner.table.generation:
            self._generation = self._learner.table.generation
            self._tried, self._without_shape = {}, {}

    def _audience_and_tags(self, room: str) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
        tags = self._settings.tags_of(room)
        return audience_of(room, self._settings), tuple(sorted(tags.items()))

    def _summarize(self, group: GroupMembers, chosen: tuple[str, ...]) -> SeriesGroup:
        candidates: list[OfferCandidate] = []
        young = set(group.young)
        for name in sorted(group.old) + sorted(young) if group.audience else ():
            if name in chosen or (len(candidates) < CANDIDATES_PER_GROUP and self._may_offer(name)):
                active = self._learner.versions.active(name)
                version = active["version"] if active else 0
                candidates.append(
                    OfferCandidate(series=name, model_version=version, is_young=name in young)
                )
        return SeriesGroup(
            scope=group.scope,
            audience=group.audience,
            series=len(group.young) + len(group.old),
            young=len(group.young),
            candidates=tuple(candidates),
            natures=group.natures,
        )

    def _may_offer(self, name: str) -> bool:
        """A series on a borrowed model has no shape of its own to offer yet."""
        active = self._learner.versions.active(name)
        readings_before = self._without_shape.get(name, READINGS_MIN)
        has_grown = self._readings(name) >= RETRY_GROWTH * readings_before
        return has_grown and not (active and active["origin"])

    def _readings(self, name: str) -> int:
        row = self._learner.table.row(name)
        return int(self._learner.stats["readings"][row]) if row >= 0 else 0

    def _shape(self, name: str, is_chosen: bool) -> Job[OfferedShape | None]:
        """Only an operator's choice passes a borrowed model on."""
        model, source = self._learner.versions.active_model(name), self._borrowed(name)
        if source and not is_chosen:
            return None
        if not source:
            # A sibling's model is the shape of another room, which may not be shared.
            own = self._learner.versions.own_model(name)
            readings = yield from self._learner.readings_of(name)
            model = (yield from backtests.shape_to_offer(readings, own)) if readings else None
        text = model and backtests.standardised(model)
        if not text and (count := self._readings(name)):
            self._without_shape[name] = count
        return OfferedShape(model=text, derived_from=source) if text else None

    def _lend(
        self, loans: tuple[AdmittedModel, ...]
    ) -> Job[list[tuple[str, ProposeModel | RollBack]]]:
        learner, tried = self._learner, 0
        commands: list[tuple[str, ProposeModel | RollBack]] = []
        for group in self._groups:
            fitting = [loan for loan in loans if not loan.scope.differences(group.scope)]
            loans_hash = hash(tuple(loan.digest for loan in fitting))
            for name in group.young if fitting and learner.settings.learner.refit else ():
                readings, (before, earlier) = self._readings(name), self._tried.get(name, (0, 0))
                if readings < READINGS_MIN or (
                    earlier == loans_hash and readings < RETRY_GROWTH * before
                ):
                    continue
                self._tried[name], tried = (readings, loans_hash), tried + 1
                if command := (yield from self._lend_best(name, fitting[-LOANS_PER_SERIES_MAX:])):
                    commands.append((name, command))
                if tried == LOANS_PER_TASK_MAX:
                    return commands
        return commands

    def _lend_best(self, name: str, loans: list[AdmittedModel]) -> Job[ProposeModel | None]:
        if (readings := (yield from self._learner.readings_of(name))) is None:
            return None
        active, best = self._learner.versions.active_model(name), None
        gain_to_beat, is_first = 0.0, not self._borrowed(name)
        for loan in loans:
            gain = yield from backtests.gain_from(readings, loan.model, active, is_first)
            if gain > gain_to_beat:
                best, gain_to_beat = loan, gain
        if best is None:
            return None
        origin = {"kind": "peer", "peer": best.peer, "room": best.room, "offer": best.digest}
        tried = yield from self._learner.try_foreign(name, backtests.parsed(best.model), origin)
        return tried.command

    def _borrowed(self, name: str) -> str | None:
        active = self._learner.versions.active(name)
        return _offer(active["origin"]) if active else None

    def _borrowers(self) -> dict[str, Borrowers]:
        names: dict[str, list[str]] = defaultdict(list)
        for name in self._learner.table.notes:
            if offer := self._borrowed(name):
                names[offer].append(name)
        return {
            offer: Borrowers(count=len(users), examples=tuple(users[:BORROWERS_NAMED_MAX]))
            for offer, users in names.items()
        }


def _offer(origin: dict[str, Any] | None) -> str | None:
    return origin.get("offer") if origin else None


def _group(
    event_type: str,
    unit: bytes,
    is_rate: bool,
    cadence_seconds: float,
    audience: tuple[str, ...],
    tags: tuple[tuple[str, str], ...],
) -> GroupMembers:
    unit_text = unit.decode(errors="ignore") + ("/s" if is_rate else "")
    scope = ModelScope(
        event_type=event_type,
        unit=unit_text or None,
        cadence_seconds=cadence_seconds,
        tags=dict(tags),
    )
    return GroupMembers(scope, audience, [], [], Counter())

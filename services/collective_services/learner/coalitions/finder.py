"""When a room's coalitions are reviewed, and the review from history to command."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import Command, Divide, Relation, RelationMember
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.table import SeriesTable
from collective_services.learner.coalitions.division import divide
from collective_services.learner.coalitions.fitting import faulty, fit
from collective_services.learner.coalitions.moments import Block, Moments
from collective_services.learner.coalitions.panels import ROUNDS_MIN, Panel, panels_of
from collective_services.learner.coalitions.policies import POLICIES
from collective_services.learner.coalitions.values import WORTHS, value_of
from collective_services.learner.history.archive import History
from collective_services.learner.jobs import Job, WorkDone

MEMBERSHIP = np.dtype(
    [
        ("coalition", "u8"),  # the key of its first member; 0 for none
        ("reviewed_readings", "i8"),
        ("feedback_at", "f8"),
        ("votes", "i4"),
        ("was_member", "?"),  # ever, so the comparator may have a coalition to dissolve
    ],
    align=True,
)
#: A room is reviewed whenever a series' history has tripled, within these limits.
REVIEW_READINGS_MIN, REVIEW_READINGS_MAX = 200, 8192
#: A review reads at most so many readings of a series, and of all together.
WINDOW_READINGS_MAX, WINDOW_POINTS_MAX = 4096, 2**19
#: Of a larger room, only the first so many series by name are considered.
ROOM_SERIES_MAX = 1024
#: A command must hold them all.
RELATIONS_BYTES_MAX = 500_000
_NO_ROWS = np.zeros(0, np.int64)
_SERIES_PER_READ = 64
_WORK_TO_LOOK, _WORK_TO_READ, _WORK_TO_FIT = 30.0, 300.0, 400.0
_WORK_PER_ROW, _WORK_PER_POINT = 0.001, 0.05


class RoomSnapshot(NamedTuple):
    """Copies of what the table knows of a room's series, since rows may move during a review."""

    names: list[str]
    stats: Records
    memberships: Records


class CoalitionFinder:
    """The `membership` column of the learner's table."""

    def __init__(self, settings: Settings, table: SeriesTable, history: History) -> None:
        self._settings, self._table, self._history = settings.coalitions, table, history
        self._is_on = settings.learner.refit and settings.coalitions.enabled

    def due(self, count: int) -> list[str]:
        """A series of each room to review next, the longest overdue first."""
        if not self._is_on:
            return []
        readings = self._table.columns["stats"]["readings"][: self._table.size]
        reviewed = self._memberships["reviewed_readings"]
        wait = np.minimum(np.maximum(2 * reviewed, REVIEW_READINGS_MIN), REVIEW_READINGS_MAX)
        overdue = (readings - reviewed) / wait
        if not len(rows := (overdue >= 1).nonzero()[0]):
            return []
        if len(rows) > (most := count * _SERIES_PER_READ):
            rows = np.sort(rows[overdue[rows].argpartition(-most)[-most:]])
        rows = rows[(-overdue[rows]).argsort(kind="stable")]
        firsts = np.unique(self._table.names.room_keys[rows], return_index=True)[1]
        return [self._table.names[row] for row in rows[np.sort(firsts)[:count]].tolist()]

    def review(self, name: str) -> Job[Divide | None]:
        """Divide the room of a series. The caller sends the command, if any, to that series."""
        room = self._begin(name)
        yield WorkDone(_WORK_TO_LOOK + _WORK_PER_ROW * self._table.size)
        if len(room.names) < 2:
            return None
        self._table.totals["coalition_reviews"] += 1
        relations: dict[Block, Relation] = {}
        for panel in (yield from panels_of((yield from self._read(room)))):
            for block in (yield from self._divide(room, panel)):
                if relation := _relation(room, panel, block):
                    relations[tuple(panel.series[member] for member in block)] = relation
                yield WorkDone(_WORK_TO_FIT + _WORK_PER_POINT * len(block) * panel.values.shape[1])
        while len(orjson.dumps(list(relations.values()))) > RELATIONS_BYTES_MAX:
            self._table.totals["coalition_series_ignored"] += len(relations.popitem()[0])
        self._record(room, list(relations))
        if not relations and not room.memberships["was_member"].any():
            return None
        return {
            "command": "divide",
            "time": float(room.stats["last_ts"].max()),
            "policy": self._settings.policy,
            "relations": list(relations.values()),
        }

    def apply_feedback(self, name: str, command: Command) -> None:
        """Count an operator's vote, and review the room soon."""
        if command["command"] != "feedback" or (row := self._table.row(name)) < 0:
            return
        if command["issued_at"] > (known := self._memberships[row])["feedback_at"]:
            known["feedback_at"], known["reviewed_readings"] = command["issued_at"], 0
            known["votes"] += command["vote"]

    @property
    def _memberships(self) -> Records:
        return self._table.columns["membership"][: self._table.size]

    def _begin(self, name: str) -> RoomSnapshot:
        names, stats, row = self._table.names, self._table.columns["stats"], self._table.row(name)
        rows = (names.room_keys == names.room_keys[row]).nonzero()[0] if row >= 0 else _NO_ROWS
        self._memberships["reviewed_readings"][rows] = stats["readings"][rows]
        rows = rows[stats["readings"][rows] >= ROUNDS_MIN]
        self._table.totals["coalition_series_ignored"] += max(len(rows) - ROOM_SERIES_MAX, 0)
        chosen = sorted(rows.tolist(), key=names.__getitem__)[:ROOM_SERIES_MAX]
        return RoomSnapshot(
            [names[row] for row in chosen], stats[chosen], self._memberships[chosen]
        )

    def _read(self, room: RoomSnapshot) -> Job[list[Records]]:
        stats, names = room.stats, Names.of(room.names)
        length = min(WINDOW_READINGS_MAX, WINDOW_POINTS_MAX // len(names))
        cadences = (stats["last_ts"] - stats["first_ts"]) / (stats["readings"] - 1)
        starts = np.maximum(stats["last_ts"].max() - length * cadences, stats["comparable_ts"])
        histories = []
        by_start = starts.argsort(kind="stable")  # so that fast series are not read far back
        for first in range(0, len(names), _SERIES_PER_READ):
            group = by_start[first : first + _SERIES_PER_READ]
            since = starts[group].min()
            read = yield from self._history.read(
                names.room_keys[0], names.keys[group], since, np.inf
            )
            histories += [
                points[points["ts"].searchsorted(start) :][-length:]
                for points, start in zip(read, starts[group], strict=True)
            ]
            yield WorkDone(_WORK_TO_READ + _WORK_PER_POINT * sum(map(len, read)))
        return [histories[place] for place in by_start.argsort()]

    def _divide(self, room: RoomSnapshot, panel: Panel) -> Job[list[Block]]:
        settings, known = self._settings, room.memberships[panel.series]
        in_use = defaultdict(list)
        for member in known["coalition"].nonzero()[0].tolist():
            in_use[known["coalition"][member]].append(member)
        # A past fault must not cost a series its membership, or the next would go unseen.
        sound = panel.values.copy()
        for members in in_use.values():
            sound[np.ix_(np.array(members), faulty(panel.values[members]).nonzero()[0])] = np.nan
            yield WorkDone(_WORK_TO_FIT)
        moments = yield from Moments.of(sound, panel.errors)
        votes = known["votes"].tolist() if settings.feedback else None
        value = value_of(moments, WORTHS[settings.value], votes)
        blocks = [tuple(members) for members in in_use.values()]
        policy = POLICIES[settings.policy]
        return (yield from divide(moments, value, policy, blocks, settings.search_work))

    def _record(self, room: RoomSnapshot, blocks: list[Block]) -> None:
        names, coalitions = Names.of(room.names), np.zeros(len(room.names), np.uint64)
        for block in blocks:
            coalitions[list(block)] = names.keys[block[0]]
        rows = self._table.find(names)
        rows, coalitions = rows[rows >= 0], coalitions[rows >= 0]
        self._memberships["coalition"][rows] = coalitions
        self._memberships["was_member"][rows] |= coalitions > 0


def _relation(room: RoomSnapshot, panel: Panel, block: Block) -> Relation | None:
    if (fitted := fit(panel.values[list(block)])) is None:
        return None
    line, readings = fitted
    members: list[RelationMember] = []
    for number, member in enumerate(block):
        series, errors = room.stats[panel.series[member]], panel.errors[member]
        recent = errors[np.isfinite(errors)][-readings // 2 :]
        own_error = np.sqrt(recent @ recent / max(len(recent), 1)) or line.spread[number]
        members.append(
            {
                "event_type": split_name(room.names[panel.series[member]])[1],
                "is_rate": bool(series["is_rate"]),
                "offset_seconds": float(panel.offsets[member]),
                "mean": float(line.mean[number]),
                "spread": float(line.spread[number]),
                "own_error": float(own_error),
                "weights": line.weights[number].tolist(),
                "reach": float(line.reach[number]),
                "noise": float(line.noise[number]),
                "threshold": float(line.threshold[number]),
            }
        )
    return {
        "members": members,
        "cadence_seconds": panel.cadence_seconds,
        "readings": readings,
        "explained": float(1 - np.mean(line.noise**2)),
    }

"""When a room's coalitions are reviewed, and the review from history to command."""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import Command, Divide, Relation
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.coalitions import Groups
from collective_ai.runtime.state.table import SeriesTable
from collective_services.learner.coalitions.division import divide
from collective_services.learner.coalitions.fitting import faulty
from collective_services.learner.coalitions.lags import Lags, join_followers, lags_within
from collective_services.learner.coalitions.moments import Block, Moments
from collective_services.learner.coalitions.panels import ROUNDS_MIN, Panel, panels_of
from collective_services.learner.coalitions.policies import POLICIES
from collective_services.learner.coalitions.relations import relation_of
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
#: Of a larger room, only so many series are considered: the declared ones, then by name.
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
    event_types: list[str]
    stats: Records
    memberships: Records


class CoalitionFinder:
    """The `membership` column of the learner's table."""

    def __init__(self, settings: Settings, table: SeriesTable, history: History) -> None:
        self._settings, self._table, self._history = settings.coalitions, table, history
        self._groups_in = settings.groups_in
        is_wanted = settings.coalitions.enabled or any(r.together for r in settings.rooms.values())
        self._is_on = settings.learner.refit and is_wanted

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
        declared = self._groups_in(split_name(name)[0])
        room = self._begin(name, set(chain(*declared)))
        yield WorkDone(_WORK_TO_LOOK + _WORK_PER_ROW * self._table.size)
        if len(room.names) < 2 or not (self._settings.enabled or declared):
            return None
        self._table.totals["coalition_reviews"] += 1
        relations: dict[Block, Relation] = {}
        for panel in (yield from panels_of((yield from self._read(room)))):
            for members, lags, is_declared in (yield from self._coalitions(room, panel, declared)):
                event_types = [room.event_types[series] for series in members.series]
                is_rate = room.stats["is_rate"][members.series].tolist()
                if relation := (yield from relation_of(members, lags, event_types, is_rate)):
                    if is_declared:
                        relation["is_declared"] = True
                    relations[tuple(members.series)] = relation
        related = {room.event_types[series] for block in relations for series in block}
        left_out = set(chain(*declared)).intersection(room.event_types) - related
        self._table.totals["coalition_series_unfitted"] += len(left_out)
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

    def _begin(self, name: str, declared: set[str]) -> RoomSnapshot:
        names, stats, row = self._table.names, self._table.columns["stats"], self._table.row(name)
        rows = (names.room_keys == names.room_keys[row]).nonzero()[0] if row >= 0 else _NO_ROWS
        self._memberships["reviewed_readings"][rows] = stats["readings"][rows]
        rows = rows[stats["readings"][rows] >= ROUNDS_MIN]
        self._table.totals["coalition_series_ignored"] += max(len(rows) - ROOM_SERIES_MAX, 0)
        event_types = {row: split_name(names[row])[1] for row in rows.tolist()}
        chosen = sorted(event_types, key=lambda row: (event_types[row] not in declared, names[row]))
        del chosen[ROOM_SERIES_MAX:]
        return RoomSnapshot(
            [names[row] for row in chosen],
            [event_types[row] for row in chosen],
            stats[chosen],
            self._memberships[chosen],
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

    def _coalitions(
        self, room: RoomSnapshot, panel: Panel, declared: Groups
    ) -> Job[list[tuple[Panel, Lags, bool]]]:
        """Each one's members and their lags, and whether it was declared."""
        found = []
        free = {room.event_types[series]: row for row, series in enumerate(panel.series)}
        for group in declared:
            if len(rows := [free.pop(each) for each in group if each in free]) > 1:
                members = panel.of(sorted(rows))
                found.append((members, (yield from lags_within(members)), True))
        if self._settings.enabled and len(free) > 1:
            panel = panel.of(list(free.values())) if len(free) < len(panel.series) else panel
            blocks = yield from self._divide(room, panel)
            votes = room.memberships["votes"][panel.series] * self._settings.feedback
            blocks, lags = yield from join_followers(panel, blocks, votes.tolist())
            found += [(panel.of(block), lags, False) for block in blocks]
        return found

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

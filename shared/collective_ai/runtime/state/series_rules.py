"""Per-room settings in the form that kernels read: a few rules, and each series' link to one.

All of it is a cache, derived from the settings and the table's names. With no per-room settings,
only the few names that have defaults of their own are decoded.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask, Records, Rows, grown
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import Nature
from collective_ai.runtime.frames.frame import literal_code
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.local_time import in_calendar, local_times
from collective_ai.runtime.names import series_name, split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.metric_defaults import (
    CANDIDATES,
    SIGNALS,
    is_outlier,
    workload_of,
)
from collective_ai.runtime.settings.rooms import (
    DEFAULTS,
    VALUES_MAX,
    RoomSettings,
    declared_members,
    matching_rules,
    without_tunings,
)
from collective_ai.runtime.state.table import SeriesTable

#: In place of a `Nature`, where the `type` setting leaves it to be inferred.
AUTO = 255
DIRECTIONS = {"both": 0, "up": 1, "down": -1}
#: The ways in which senders spell the two positions of a switch.
SWITCH_SPELLINGS: tuple[tuple[bool | float | str, ...], ...] = (
    (False, 0.0, "off", "Off", "OFF", "false", "False", "FALSE"),
    (True, 1.0, "on", "On", "ON", "true", "True", "TRUE"),
)
# Values as they stand in a frame's `value` column, with those spellings, and ended by NaN.
_CODES = ("f8", 2 * VALUES_MAX + 1)
RULE = np.dtype(
    [
        ("lower_limit", "f8"),
        ("upper_limit", "f8"),
        ("settling_seconds", "f8"),
        ("silent_after_seconds", "f8"),  # 0 to learn the wait, infinite for never
        ("cadence_seconds", "f8"),  # 0 to learn it
        ("off_below", "f8"),
        ("sensitivity", "f8"),
        ("min_deviation", "f8"),
        ("direction", "i1"),  # 1 for rises only, -1 for falls only, 0 for both
        ("nature", "u1"),
        ("can_be_off", "?"),
        ("has_modes", "?"),
        ("waits_to_page", "?"),
        ("limits_while_off", "?"),
        ("alarm_codes", *_CODES),
        ("invalid_codes", *_CODES),
        ("off_codes", *_CODES),
    ],
    align=True,
)
# `mode_from` and `off_from` are the table rows of those fields plus one, or 0 until they appear.
# For a golden signal, `signal` is its place in SIGNALS plus one, or OUTLIER.
LINK = np.dtype(
    [("rule", "i4"), ("mode_from", "i4"), ("off_from", "i4"), ("resolved", "?"), ("signal", "u1")],
    True,
)
OUTLIER = 255


class SeriesRules:
    """A series' rule is `records[links[row]["rule"]]`. `refresh` it after the table changes."""

    def __init__(self, settings: Settings, table: SeriesTable) -> None:
        self.settings = [DEFAULTS]
        self.records = _record(DEFAULTS)
        self._all_settings, self._table = settings, table
        self._numbers = {DEFAULTS: 0}
        self.version = 0  # changes with `rooms`
        self.reset()

    def reset(self) -> None:
        """Link every series anew, after `rooms` has changed. Rules keep their numbers."""
        settings, table = self._all_settings, self._table
        self.version += 1
        self.links: Records = np.zeros(0, LINK)
        self.has_modes = any(room.mode_from for room in settings.rooms.values())
        self.can_be_off = any(room.off_when for room in settings.rooms.values())
        self.has_signals = False
        self._has_zones = any(room.timezone != "UTC" for room in settings.rooms.values())
        #: The rules that no series has matched, each with its place in the settings.
        self.unmatched = {key: place for place, key in enumerate(without_tunings(settings.rooms))}
        #: The same for the members of their `together`, whose places follow.
        members = enumerate(declared_members(settings.rooms), len(self.unmatched))
        self.absent_members = {member: place for place, member in members}
        self._awaited: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        self._names, self._size, self._generation = table.names, 0, table.generation

    def refresh(self) -> None:
        self._link_new_rows()
        late = self._table.labels.labelled_late
        while late:
            row = late.pop()
            self._resolve(row, self._table.names[row])

    def _link_new_rows(self) -> None:
        table = self._table
        if table.size == self._size and table.generation == self._generation:
            return
        self.links = grown(self.links, table.size)
        first = self._size if table.generation == self._generation else self._renumber()
        self._names = table.names
        unresolved = ~self.links["resolved"][first : table.size]
        if not self._all_settings.rooms:
            unresolved &= _may_have_defaults(self._names, first)
        for row in (unresolved.nonzero()[0] + first).tolist():
            self._resolve(row, self._names[row])
        self._size, self._generation = table.size, table.generation

    def of(self, row: int) -> RoomSettings:
        return self.settings[int(self.links["rule"][row])]

    def series_by_priority(self) -> dict[str, int]:
        """How many series have each priority. One that no series has is left out."""
        self.refresh()
        if all(room.priority == "normal" for room in self.settings):
            return {"normal": self._size}
        counts: Counter[str] = Counter()
        for number, count in enumerate(np.bincount(self.links["rule"][: self._size]).tolist()):
            counts[self.settings[number].priority] += count
        return dict(+counts)

    def groups(self, rows: Rows) -> Iterator[tuple[RoomSettings, Mask]]:
        """The settings among these table rows, each with the places where it applies."""
        numbers = np.where(rows >= 0, self.links["rule"][rows], -1)
        for number in np.bincount(numbers + 1)[1:].nonzero()[0].tolist():
            yield self.settings[number], numbers == number

    def local_times(self, rows: Rows, ts: Floats) -> Floats:
        if not self._has_zones:
            return ts
        local_ts = ts.copy()
        for room, chosen in self.groups(rows):
            local_ts[chosen] = local_times(ts[chosen], room.timezone)
        return local_ts

    def off_by_calendar(self, rows: Rows, local_ts: Floats) -> Mask:
        off = np.zeros(len(rows), np.bool_)
        for room, chosen in self.groups(rows):
            for rule in room.off_when:
                if not rule.field:
                    off[chosen] |= in_calendar(rule, local_ts[chosen])
        return off

    def _resolve(self, row: int, name: str) -> None:
        room, event_type = split_name(name)
        label_text = self._table.label_text(row)
        found = self._all_settings.rooms_for(room, event_type, label_text)
        if self.unmatched:
            for key in matching_rules(self._all_settings.rooms, room, event_type, label_text):
                self.unmatched.pop(key, None)
        if keys := [key for key, member in self.absent_members if member == event_type]:
            for key in matching_rules(keys, room, "", ""):
                del self.absent_members[key, event_type]
        number = self._numbers.setdefault(found, len(self.settings))
        if number == len(self.settings):
            self.settings.append(found)
            self.records = np.concatenate([self.records, _record(found)], dtype=RULE)
        self.links[row] = number, 0, 0, True, 0
        if workload_of(room, event_type):
            place = OUTLIER if is_outlier(room, event_type) else SIGNALS.index(event_type) + 1
            self.links["signal"][row], self.has_signals = place, True
        for link, field in (("mode_from", found.mode_from), ("off_from", found.off_field)):
            if field:
                source = series_name(room, field)
                self.links[link][row] = self._table.row(source) + 1
                if not self.links[link][row]:
                    self._awaited[source].append((row, link))
        for dependent, link in self._awaited.pop(name, ()):
            self.links[link][dependent] = row + 1

    def _renumber(self) -> int:
        """Keep the links that hold no row numbers. Returns the first row to look at again."""
        now_at, old = self._table.find(self._names), self.links[: self._size]
        is_plain = np.array([not room.control_fields for room in self.settings])
        kept = (now_at >= 0) & is_plain[old["rule"]]
        self.links = np.zeros(len(self.links), LINK)
        self.links[now_at[kept]] = old[kept]
        self._awaited.clear()
        return 0


def _may_have_defaults(names: Names, first: int) -> Mask:
    """For the names from `first` on, by one search through their text."""
    offsets, found = names.offsets[first:], np.zeros(len(names) - first, np.bool_)
    starts = [match.start() for match in CANDIDATES.finditer(names.text.data, int(offsets[0]))]
    found[np.searchsorted(offsets, starts, "right") - 1] = True
    return found


@borrowing_kernel
def is_listed(codes: Floats, value: float) -> bool:
    at = 0
    while not np.isnan(codes[at]) and codes[at] != value:
        at += 1
    return bool(codes[at] == value)


@borrowing_kernel
def means_off(rule: Record, value: float) -> bool:
    """Whether this value of the `off_when` field says that the machine is off."""
    return bool(value < rule.off_below) or is_listed(rule.off_codes, value)


def _record(room: RoomSettings) -> Records:
    switch = next((rule for rule in room.off_when if rule.field), None)
    waits: dict[Any, float] = {"auto": 0.0, "never": np.inf}
    record = np.zeros(1, RULE)
    record["lower_limit"] = -np.inf if room.lower_limit is None else room.lower_limit
    record["upper_limit"] = np.inf if room.upper_limit is None else room.upper_limit
    record["settling_seconds"] = room.settling_seconds
    record["silent_after_seconds"] = waits.get(room.silent_after_seconds, room.silent_after_seconds)
    record["sensitivity"], record["min_deviation"] = room.sensitivity, room.min_deviation
    record["direction"] = DIRECTIONS[room.direction]
    record["nature"] = AUTO if room.type == "auto" else Nature[room.type.upper()]
    record["cadence_seconds"] = room.cadence_seconds or 0.0
    record["can_be_off"], record["has_modes"] = bool(room.off_when), bool(room.mode_from)
    record["waits_to_page"] = room.page_after_seconds > 0
    record["limits_while_off"] = room.limits_while_off
    record["alarm_codes"] = _codes(_with_synonyms(room.alarm_values))
    record["invalid_codes"] = _codes(room.invalid_values)
    record["off_codes"] = _codes(_with_synonyms(switch.equals) if switch else ())
    record["off_below"] = switch.below if switch and switch.below is not None else -np.inf
    return record


def _codes(values: tuple[bool | float | str, ...]) -> list[float]:
    codes = [value if isinstance(value, float) else literal_code(value) for value in values]
    return codes + [np.nan] * (_CODES[1] - len(codes))


def _with_synonyms(values: tuple[bool | float | str, ...]) -> tuple[bool | float | str, ...]:
    """Each position of a switch that is among the values, in all its spellings."""
    switched = [each for each in SWITCH_SPELLINGS if any(value in each for value in values)]
    return *values, *chain(*switched)

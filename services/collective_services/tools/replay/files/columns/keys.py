"""Finds the key columns of a long table: those that tell its series apart, whatever their names.

A key and a state are both a column of a few recurring texts. A state lasts for a while on one
timeline. A key's texts each have a timeline, and these overlap: they share times, or go over the
same period one after the other, or take turns.
"""

from dataclasses import replace
from enum import Enum, auto

from collective_services.tools.replay.files.columns.candidates import (
    SOURCE,
    Look,
    has_value_column,
    holds_codes,
    is_source,
    surveyed_values,
)
from collective_services.tools.replay.files.columns.layout import Layout
from collective_services.tools.replay.files.columns.survey import (
    Split,
    Survey,
)
from collective_services.tools.replay.files.headers import EVENT_NAMES, keyword, words_of
from collective_services.tools.replay.files.tables import Column
from collective_services.tools.replay.recording import RecordingError

REFUSED_ROWS_MIN = 20  # Fewer rows show such signs by chance, and get only a note.
REPEATS_LEFT_MAX = 0.1  # Keys explain repeated times if at most this share of them is left.

_VALUE_WORDS = {"value", "val", "state", "reading"}
_MEASURE_WORDS = {*EVENT_NAMES[:-1], "measure", "measurement", "parameter", "quantity", "type"}


class Evidence(Enum):
    SHARED_TIMES = auto()  # holds only if the keys together explain the repeated times
    OWN_TIMELINES = auto()
    AMBIGUOUS = auto()
    WEAK = auto()


def with_keys(layout: Layout, candidates: dict[Column, Look], survey: Survey) -> Layout:
    search = _Search(layout, candidates, survey)
    keys = search.find(by_shared_times=True)
    repeats, left = (survey.rows - survey.grouped(*by).times for by in ((), keys))
    if left > REPEATS_LEFT_MAX * repeats:
        # Times may just be coarse, and then any column tells some rows of one time apart.
        keys = search.find(by_shared_times=False)
    columns, notes = list(candidates), []
    for at, evidence in search.doubts.items():
        name = columns[at].path
        if evidence is Evidence.AMBIGUOUS and survey.rows >= REFUSED_ROWS_MIN:
            raise RecordingError(
                f"{name!r} may name several series, or be a reading itself:"
                f" add --room-column {name!r} for the first, or --no-split for the second"
            )
        notes.append(f"if {name!r} tells series apart, add --room-column {name!r}")
    layout = replace(layout, notes=[*layout.notes, *notes[:1]])
    if not keys:
        return layout
    fixed = [
        column
        for at, column in enumerate(columns)
        if at not in keys and survey.grouped(*keys, at).count == survey.grouped(*keys).count
    ]
    return _keyed(layout, [columns[at] for at in keys], fixed, candidates)


class _Search:
    """Adds one key at a time, since a table may need several, such as a host and a disk."""

    def __init__(self, layout: Layout, candidates: dict[Column, Look], survey: Survey) -> None:
        self._columns, self._looks = list(candidates), list(candidates.values())
        self._survey, self._values = survey, set(layout.values)
        self._surveyed = surveyed_values(layout, candidates)
        self._is_long = has_value_column(layout.values)
        self.doubts: dict[int, Evidence] = {}

    def find(self, by_shared_times: bool) -> tuple[int, ...]:
        keys: tuple[int, ...] = ()
        while (key := self._next(keys, by_shared_times)) is not None:
            keys += (key,)
        # A key that later ones imply, as a host implies its region, adds nothing.
        for key in reversed(keys):
            others = tuple(other for other in keys if other != key)
            if self._survey.grouped(*others).count == self._survey.grouped(*keys).count:
                keys = others
        return keys

    def _next(self, keys: tuple[int, ...], by_shared_times: bool) -> int | None:
        whole, self.doubts = self._survey.grouped(*keys), {}
        values = self._values - {self._columns[key] for key in keys}
        splits = {
            at: Split(whole, parts, [n for n, c in enumerate(self._surveyed) if c is column])
            for at, column in enumerate(self._columns)
            if self._survey.varies(at) and values - {column}
            if (parts := self._survey.grouped(*keys, at)).count > whole.count
        }
        for at in sorted(splits, key=lambda at: (self._looks[at], -round(splits[at].density, 1))):
            evidence = self._evidence(self._columns[at], self._looks[at], splits[at])
            if evidence is Evidence.SHARED_TIMES and not by_shared_times:
                evidence = Evidence.WEAK
            if evidence in (Evidence.SHARED_TIMES, Evidence.OWN_TIMELINES):
                return at
            if evidence:
                self.doubts[at] = evidence
        return None

    def _evidence(self, column: Column, look: Look, split: Split) -> Evidence | None:
        shares_times = split.shared_times >= 0.5
        if not split.recurs and not (shares_times and split.density >= 0.5 and look < Look.NUMBERS):
            return None
        is_mixed = split.mixing > 0.3
        if (
            look < Look.NUMBERS
            and is_source(column)
            and (is_mixed or (look is Look.NAMES and SOURCE.fullmatch(keyword(column.name))))
        ):
            return Evidence.OWN_TIMELINES
        if split.is_stacked and is_mixed and (look < Look.STATES or shares_times):
            return Evidence.OWN_TIMELINES
        if shares_times:
            return _sharing(look, split)
        if look is Look.STATES:
            return None
        if split.mixing <= 0.5:
            is_hinted = look < Look.NUMBERS and (is_source(column) or self._is_long)
            return Evidence.WEAK if split.is_stacked or is_hinted else None
        return self._interleaving(column, look, split)

    def _interleaving(self, column: Column, look: Look, split: Split) -> Evidence | None:
        """Rows in time order, each with its own time: a key only if the split explains much."""
        has_one_clock = split.whole.irregularity < 0.1
        if look is Look.NUMBERS:
            # A bit or a count is the likelier, so the signs must be stronger.
            is_bit = set(column.sample) == {"0", "1"} and not is_source(column)
            if is_bit or not column.mostly(str.isdigit):
                return Evidence.WEAK if split.takes_turns and split.is_steadier else None
            if is_source(column) and (split.takes_turns or self._is_long):
                return Evidence.OWN_TIMELINES
            if split.takes_turns and split.is_steadier:
                return Evidence.OWN_TIMELINES
            if split.is_smoother and (split.takes_turns or not has_one_clock):
                return Evidence.AMBIGUOUS
            is_hinted = split.takes_turns or split.is_smoother or is_source(column)
            is_hinted = is_hinted or (holds_codes(column) and not has_one_clock)
            return Evidence.WEAK if is_hinted else None
        if split.is_steadier:
            return Evidence.OWN_TIMELINES
        # On one steady clock, a state that sets the level of the values looks the same.
        if has_one_clock and not split.takes_turns:
            return Evidence.AMBIGUOUS if split.is_smoother else Evidence.WEAK
        return Evidence.OWN_TIMELINES if split.is_smoother or self._is_long else Evidence.WEAK


def _sharing(look: Look, split: Split) -> Evidence | None:
    """Where times repeat, a measurement differs between the rows too, but fills no grid."""
    if look < Look.NUMBERS:
        return Evidence.OWN_TIMELINES if split.is_smoother else Evidence.SHARED_TIMES
    if split.density >= 0.6:
        return Evidence.SHARED_TIMES
    if split.parts.times < len(split.parts.ts):
        return None
    return Evidence.AMBIGUOUS if split.parts.times >= 1.5 * split.whole.times else Evidence.WEAK


def _keyed(
    layout: Layout, keys: list[Column], fixed: list[Column], looks: dict[Column, Look]
) -> Layout:
    """`fixed` columns have one value for each series. Most describe it, and are no readings."""
    keys.sort(key=layout.undecided.index)
    # A constant number is a reading, unless it stands among the columns that introduce a row.
    last_key = layout.undecided.index(keys[-1])
    describing = [column for column in fixed if looks[column] < Look.NUMBERS] + [
        column
        for column in layout.undecided[:last_key]
        if column in layout.before_time and (column in fixed or column.is_called("interval"))
    ]
    values = [column for column in layout.values if column not in keys]
    values = [column for column in values if column not in describing] or values
    others = [column for column in layout.values if column not in values]
    unused = [column for column in (*others, *layout.unused) if column not in keys]
    told = ", ".join(repr(column.path) for column in keys)
    note = f"series are told apart by {told} (--no-split reads the rows as one)"
    event = layout.event
    if not event and len(values) == 1 and _VALUE_WORDS.intersection(words_of(values[0].name)):
        # A column called `value` names nothing, so a key gives the event type.
        naming = [key for key in keys if _MEASURE_WORDS.intersection(words_of(key.name))]
        event = next(
            (key for key in [*naming, *keys[::-1]] if key.holds_words and _is_filled(key, layout)),
            None,
        )
    return replace(
        layout,
        keys=[key for key in keys if key is not event],
        event=event,
        values=values,
        unit=None if layout.unit in keys else layout.unit,
        unused=unused,
        notes=[*layout.notes, note],
    )


def _is_filled(column: Column, layout: Layout) -> bool:
    rows = zip(column.sample, layout.time[0].sample, strict=True)
    return all(cell for cell, time in rows if any(map(str.isdigit, time)))

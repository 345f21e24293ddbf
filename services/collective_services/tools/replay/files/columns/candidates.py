"""Which columns could be keys, by their headers and first cells."""

import re
from enum import IntEnum, auto

from collective_services.tools.replay.files.columns.layout import Layout
from collective_services.tools.replay.files.columns.survey import (
    VALUES_SURVEYED_MAX,
    split_of_sample,
)
from collective_services.tools.replay.files.headers import keyword, words_of
from collective_services.tools.replay.files.tables import Column

CANDIDATES_MAX = 24
CODES_MAX = 12

# Headers only break ties and settle doubts. The rows' times are the evidence.
_ID_ENDINGS = ("id", "name", "no", "nr", "number", "key", "eui")
_SUFFIX = f"({'|'.join(_ID_ENDINGS)})?"
# These have readings of their own, even if one ends before the next begins.
SOURCE = re.compile(
    "(entity|device|dev|sensor|host|instance|machine|asset|meter|probe|logger|tag|metric|series"
    f"|topic){_SUFFIX}"
)
# These may be states too, as the `source` of a power supply is.
_MAYBE_SOURCE = re.compile(
    f"(node|station|site|channel|item|point|source|signal|field|variable|serial){_SUFFIX}"
    "|id|name|index"
)
_STATE_WORDS = {
    *("state", "status", "mode", "step", "stage", "action", "alarm", "flag", "quality"),
    *("unit", "units"),
}
_STATE_CELL = re.compile(
    r"on|off|true|false|yes|open|closed|ok|idle|run(ning)?|stop(ped)?|normal", re.IGNORECASE
)
_TIME_PARTS = re.compile(r"hour|min(ute)?|sec(ond)?s?|[mun]s(ec)?|(milli|micro|nano).*")


class Look(IntEnum):
    """What a column's header and first cells suggest, the likeliest key first."""

    NAMES = auto()
    WORDS = auto()
    IDS = auto()
    NUMBERS = auto()
    STATES = auto()


def candidates_of(layout: Layout) -> dict[Column, Look]:
    """The columns that could be keys, the likeliest first."""
    looks = {column: look for column in layout.undecided if (look := _look_of(column))}
    return dict(sorted(looks.items(), key=lambda each: each[1])[:CANDIDATES_MAX])


def surveyed_values(layout: Layout, candidates: dict[Column, Look]) -> list[Column]:
    values = [c for c in layout.values if candidates.get(c, Look.NUMBERS) >= Look.NUMBERS]
    return values[:VALUES_SURVEYED_MAX]


def is_suspect(column: Column, look: Look, values: list[Column]) -> bool:
    """Whether the header and the first rows alone call for a survey."""
    if look is not Look.NUMBERS:
        return look is not Look.STATES and (is_source(column) or has_value_column(values))
    cells, period = column.sample, len(set(column.sample))
    if not 1 < period < len(cells) / 2 or not column.mostly(str.isdigit):
        return False
    if is_source(column) or holds_codes(column):
        return True
    others = [other.sample for other in values[:VALUES_SURVEYED_MAX] if other is not column]
    return cells[period:] == cells[:-period] or split_of_sample(cells, others).is_smoother


def holds_codes(column: Column) -> bool:
    """A few whole numbers that lie far apart, such as 101 and 205, as no count or level does."""
    codes = sorted({int(cell) for cell in column.sample if cell.isdecimal()})
    is_few = 1 < len(codes) <= min(CODES_MAX, len(column.sample) / 10)
    return is_few and codes[0] > 0 and codes[-1] - codes[0] > 3 * len(codes)


def has_value_column(values: list[Column]) -> bool:
    return any(keyword(column.name) == "value" for column in values)


def is_source(column: Column) -> bool:
    word = keyword(column.name)
    return bool(SOURCE.fullmatch(word) or _MAYBE_SOURCE.fullmatch(word))


def _look_of(column: Column) -> Look | None:
    word, words = keyword(column.name), words_of(column.name)
    cells = set(column.sample)
    if not column.name or word == "value":
        return None
    if 2 * column.sample.count("") > len(column.sample):
        return Look.STATES  # It may still be a tag that only some series have.
    is_named = is_source(column) or words[-1:] in (["id"], ["name"], ["pid"])
    if column.holds_words:
        if is_named:
            return Look.NAMES
        is_state = _STATE_WORDS.intersection(words) or any(map(_STATE_CELL.fullmatch, cells))
        return Look.STATES if is_state else Look.WORDS
    # A column of numbers that is called just `sensor` or `signal` may well be what it measures.
    if is_named and word.endswith(_ID_ENDINGS) and column.mostly(str.isdigit):
        return Look.IDS
    recurs = len(cells) <= len(column.sample) / 2 or column.mostly(str.isdigit)
    return Look.NUMBERS if recurs and not _TIME_PARTS.fullmatch(word) else None

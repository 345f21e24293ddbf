"""Numbers, times and lists as a person would write them."""

import datetime as dt
import math
from functools import lru_cache
from zoneinfo import ZoneInfo

from collective_ai.runtime.protocol.events import Value

TEXT_MAX = 80
PUBLISHED_DIGITS_MAX = 9  # A number with more was computed, as a rate is.
_AS_PUBLISHED = f".{PUBLISHED_DIGITS_MAX}g"
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))


def amount(
    value: Value, unit: str | None = None, resolution: float = 0.0, *, is_reading: bool = False
) -> str:
    """A value with four digits, or as many as it takes to show a difference of `resolution`.

    A reading keeps the digits that its sender gave it.
    """
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, (float, int)):
        return f'"{shortened(str(value))}"'
    digits, size = 4, abs(value)
    if 0 < resolution < size / 100:
        digits = min(max(digits, 2 + int(math.log10(size) - math.log10(resolution))), 15)
    if is_reading and float(format(value, _AS_PUBLISHED)) == value:
        digits = max(digits, PUBLISHED_DIGITS_MAX)
    text = f"{value:,.0f}" if 10**digits <= size < 1e15 else f"{value:,.{digits}g}"
    return f"{text} {shortened(unit)}" if unit else text


def span(seconds: float) -> str:
    for name, length in _SPANS:
        if seconds >= 2 * length:
            return counted(round(seconds / length), name)
    return counted(round(seconds), "second")


@lru_cache(maxsize=1024)
def moment(time: float, timezone: str) -> str:
    return dt.datetime.fromtimestamp(time, ZoneInfo(timezone)).strftime("%Y-%m-%d %H:%M:%S %Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 or noun.endswith("s") else "s")


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else items[0]


def shortened(text: str) -> str:
    return text if len(text) <= TEXT_MAX else text[: TEXT_MAX - 1] + "…"

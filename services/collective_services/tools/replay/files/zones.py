"""The zone of times that have no offset, where a header or a line above it gives one."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from zoneinfo import available_timezones

from collective_services.tools.replay.recording import RecordingError

Zone = str | int  # a name from the tz database, or seconds ahead of UTC

_OFFSET = re.compile(
    r"(?:(?<![a-z])(?:UTC|GMT) ?|[(\[ ](?=.\d\d:?\d\d))([-+−]) ?(\d\d?)(?::?(\d\d)|(\.\d+))?(?!\d)",
    re.IGNORECASE,
)
_UNSIGNED_OFFSET = re.compile(r"(?<![a-z])(UTC|GMT)[ _.]*(0?[1-9]|1[0-4])(?![-/\d])", re.IGNORECASE)
_NAME = re.compile(r"[A-Z][A-Za-z]+(?:/[A-Z][-+\w]+)+")
_LABEL = re.compile(
    r"time[ _]?zone|\btz\b|utc[ _]offset|\btime(stamp)?s (are )?in\b", re.IGNORECASE
)
# In small letters, `est` is as likely to mean an estimate.
_ABBREVIATION = re.compile(r"[A-Z]{3,}|(?<![a-z])(?:utc|gmt|ces?t)(?![a-z])|Utc")
# The tz database has rules for these, which move with summer time.
_WITH_RULES = {"UTC": "UTC", "GMT": "UTC", "CET": "CET", "EET": "EET", "WET": "WET", "MEZ": "CET"}
_HOURS_AHEAD = {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CEST": 2,
    "MESZ": 2,
    "EEST": 3,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
}
# In a column, each row has the abbreviation of its own season.
OFFSETS = {
    word: f"{hours:+03}:00"
    for word, hours in (_HOURS_AHEAD | {"UTC": 0, "GMT": 0, "CET": 1, "EET": 2}).items()
}
_AMBIGUOUS = ("CST", "IST", "BST", "AST")
_UNKNOWN = re.compile(r".*[(\[]((?!ISO)[A-Z]{3,4}|[Ll]ocal.*|\w[\w. ]+ Time)[)\]](\(.*\))?")


def stated_zone(headers: list[str], preamble: Iterable[str]) -> tuple[Zone | None, list[str]]:
    """The zone that the time columns' headers or the preamble state, if any, and notes."""
    # In a preamble, the zone stands beside its label or below it.
    labelled = [
        (line, _zone_in if _LABEL.search(line) else _named_zone)
        for above, line in pairwise(["", *preamble])
        if _LABEL.search(line) or _LABEL.search(above)
    ]
    for text, find in [*((header, _zone_in) for header in headers), *labelled]:
        zone = find(text)
        if zone is not None:
            note = f"times with no offset are read as {text[:80]!r} says (--timezone overrides it)"
            return zone, [] if zone == "UTC" else [note]
    unknown = [header for header in headers if _UNKNOWN.fullmatch(header)]
    return None, [f"the zone of {header!r} is not known: see --timezone" for header in unknown]


def _zone_in(text: str) -> Zone | None:
    if named := _named_zone(text):
        return named
    if offset := _OFFSET.search(text):
        sign, hours, minutes, fraction = offset.groups("0")
        seconds = round((int(hours) + float(fraction)) * 3600) + int(minutes) * 60
        if seconds <= 14 * 3600:
            return seconds if sign == "+" else -seconds
    if _UNSIGNED_OFFSET.search(text):
        raise RecordingError(f"the offset in {text!r} has no sign: add --timezone")
    if re.search("offset", text, re.IGNORECASE):
        return None  # The UTC in `utc_offset` is not the zone.
    for word in map(str.upper, _ABBREVIATION.findall(text)):
        if word in _AMBIGUOUS:
            raise RecordingError(
                f"{word} in {text!r} is the name of several zones: add --timezone with the one"
                " that is meant, such as America/Chicago or Asia/Kolkata"
            )
        if word in _WITH_RULES or word in _HOURS_AHEAD:
            return _WITH_RULES.get(word) or _HOURS_AHEAD[word] * 3600
    return None


def _named_zone(text: str) -> str | None:
    return next((name for name in _NAME.findall(text) if name in _zone_names()), None)


_zone_names = cache(available_timezones)

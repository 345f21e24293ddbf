"""What the name of a column says."""

import re
import unicodedata

from collective_services.tools.replay.files.sql import BLANKS

# Each is in order of preference.
TIME_NAMES = ("ts", "timestamp", "datetime", "time", "date")
EVENT_NAMES = (
    "eventtype",
    "metric",
    "field",
    "tag",
    "tagname",
    "signal",
    "variable",
    "sensor",
    "series",
    "name",
)

_WITH_UNIT = re.compile(r"(.*\S)\s*(?:\(([^()]+)\)|\[([^\[\]]*[^\[\]\d][^\[\]]*)\])")


def clean(text: str) -> str:
    """Text without its padding, and with accents in one spelling."""
    return unicodedata.normalize("NFC", text.strip(BLANKS))


def split_unit(header: str) -> tuple[str, str]:
    """`flow (l/min)` and `flow [l/min]` are `flow`, in `l/min`. `axis[2]` has no unit."""
    match = _WITH_UNIT.fullmatch(header)
    return (match[1], (match[2] or match[3]).strip()) if match else (header, "")


def keyword(header: str) -> str:
    """A header without its case, unit and punctuation: `Time_Stamp (UTC)` is `timestamp`."""
    return re.sub(r"[\W_]", "", split_unit(header)[0]).casefold()

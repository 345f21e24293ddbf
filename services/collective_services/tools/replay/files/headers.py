"""What the name of a column says."""

import re
import unicodedata
from functools import lru_cache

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
# A remark such as `(serial: 5550001)`, and a unit after a comma before it.
_WITH_REMARK = re.compile(r"(.*?\S)(?:, *([^,()]{1,12}?))?\s*\([^()]*(?:\w: |S/N)[^()]*\)")
# Chinese and Japanese keyboards type full-width brackets.
_PLAIN_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d\u3010\u3011", "()[][]")


def clean(text: str) -> str:
    """Text without its padding, and with accents in one spelling."""
    return unicodedata.normalize("NFC", text.strip(BLANKS))


def split_unit(header: str) -> tuple[str, str]:
    """`flow (l/min)` and `flow [l/min]` are `flow`, in `l/min`. `axis[2]` has no unit."""
    if remarked := _WITH_REMARK.fullmatch(header):
        return (remarked[1], remarked[2]) if remarked[2] else split_unit(remarked[1])
    match = _WITH_UNIT.fullmatch(header.translate(_PLAIN_BRACKETS))
    return (header[: match.end(1)], (match[2] or match[3]).strip()) if match else (header, "")


@lru_cache(maxsize=2**14)
def keyword(header: str) -> str:
    """A header without its case, unit and punctuation: `Time_Stamp (UTC)` is `timestamp`."""
    return re.sub(r"[\W_]", "", split_unit(header)[0]).casefold()


def words_of(header: str) -> list[str]:
    """`deviceId` and `device_id` are both `device`, `id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(header)[0])
    return re.findall(r"[^\W_]+", spaced.casefold())

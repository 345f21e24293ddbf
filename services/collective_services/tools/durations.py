"""Durations as people type them: `30s`, `1.5h`, `1h30m`."""

import re

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d+(?:\.\d+)?)([smhdw])"


def parse_duration(text: str) -> float | None:
    """In seconds, or None if the text is not a duration."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_PART, text))

"""Users' text inside a query, where it must stay text."""

from collections.abc import Iterable

# Spaces of every width, the byte-order mark, and the NUL that pads fixed-width exports.
BLANKS = " \t\r\n\x00\u00a0\u202f\u3000\ufeff"


def quoted(text: str) -> str:
    return "('" + text.replace("'", "''").replace("\x00", "' || chr(0) || '") + "')"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def listed(expressions: Iterable[str]) -> str:
    return f"[{', '.join(expressions)}]"


def matches(cell: str, pattern: str) -> str:
    """Whether the whole cell, less its padding, matches."""
    return f"regexp_full_match({cell}, {quoted(f'[{BLANKS}]*(?:{pattern})[{BLANKS}]*')})"

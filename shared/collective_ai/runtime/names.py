"""How rooms and series are named, and how those names are spelled in subjects.

A room is segments joined by `/`. A slash inside one segment is kept as `%2F`. A series' name is
its room and its event type, joined by a control character that neither may hold.
"""

import re
from hashlib import blake2b
from urllib.parse import quote, unquote

SEPARATOR = "\x1f"
#: The server closes a connection that sends a line over 4 KiB. This leaves space on that line for
#: a prefix, a root, an incident's id and a reply subject.
SUBJECT_BYTES_MAX = 3072
_CUT_TOKEN_CHARS = 24

_NOT_IN_A_TOKEN = re.compile(r"[\s.*>\x00-\x1f\x7f]|%(?!2F)")
_NOT_IN_A_SEGMENT = re.compile(r"[/\x00-\x1f\x7f]|%(?=[0-9A-F]{2})")


def series_name(room: str, event_type: str = "") -> str:
    """With no event type, the name stands for the room itself."""
    return room + SEPARATOR + event_type


def split_name(name: str) -> tuple[str, str]:
    """The room and the event type."""
    room, _, event_type = name.partition(SEPARATOR)
    return room, event_type


def in_subtree(room: str, root: str) -> bool:
    """Whole segments count: `a/bc` is not under `a/b`. Everything is under the empty root."""
    return not root or room == root or room.startswith(root + "/")


def room_segment(text: str) -> str:
    """Any text (a tag, a label) as one segment. Distinct texts give distinct segments."""
    return _NOT_IN_A_SEGMENT.sub(_escape, text)


def to_token(text: str) -> str:
    """A segment or an event type as one subject token."""
    return _NOT_IN_A_TOKEN.sub(_escape, text)


def from_token(token: str) -> str:
    """The inverse of `to_token`."""
    return "%2F".join(unquote(part) for part in token.split("%2F")) if "%" in token else token


def room_of(tokens: list[str]) -> str:
    """The room that subject tokens spell."""
    return "/".join(from_token(token).replace("/", "%2F") for token in tokens)


def subject_of(room: str, last: str = "") -> str:
    """The tokens that spell a room, followed by an event type or an id if there is one."""
    tokens = to_token(room).replace("/", ".")
    return f"{tokens}.{to_token(last)}" if last else tokens


def fits_subject(room: str, last: str = "") -> bool:
    """Escaping makes a character up to nine bytes, so a count of characters does not tell."""
    is_short = 9 * (len(room) + len(last)) < SUBJECT_BYTES_MAX
    return is_short or len(subject_of(room, last).encode()) <= SUBJECT_BYTES_MAX


def shortened(subject: str) -> str:
    """The subject, with as many of its longest tokens cut as it takes to fit.

    A cut token ends in a hash of the whole, so distinct subjects stay distinct.
    """
    if len(subject.encode()) <= SUBJECT_BYTES_MAX:
        return subject
    tokens = subject.split(".")
    for at in sorted(range(len(tokens)), key=lambda at: -len(tokens[at].encode())):
        tokens[at] = f"{tokens[at][:_CUT_TOKEN_CHARS]}~{_digest(tokens[at])}"
        if len((short := ".".join(tokens)).encode()) <= SUBJECT_BYTES_MAX:
            return short
    return f"~{_digest(subject)}"


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()


def _escape(match: re.Match[str]) -> str:
    return "%2E" if match[0] == "." else quote(match[0], safe="")

"""What a user can say about a file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    """Each is the command-line option of the same name. None or empty leaves it to the file."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip: int = 0
    decimal: str | None = None
    time_column: tuple[str, ...] = ()
    time_format: str | None = None
    timezone: str | None = None
    room_column: tuple[str, ...] = ()
    event_column: str | None = None
    value_column: tuple[str, ...] = ()

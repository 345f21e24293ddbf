"""What a user can say about recorded data. Each field is the command-line option of its name."""

import codecs
from dataclasses import dataclass, field
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def _option(metavar: str, text: str, default: object = None) -> Any:
    return field(default=default, metadata={"metavar": metavar, "help": text})


@dataclass(frozen=True)
class FileOptions:
    """What is None or empty is inferred from the file."""

    time_column: tuple[str, ...] = _option(
        "NAME", "The column of times. Give it twice for a date and a time of day.", ()
    )
    timezone: str | None = _option(
        "ZONE", "Of times with no offset, such as Europe/Berlin. By default the room's, or UTC."
    )
    time_format: str | None = _option(
        "FORMAT", "day-first, month-first, year-first, spreadsheet, elapsed, or like '%d.%m.%Y'."
    )
    room_column: tuple[str, ...] = _option(
        "NAME", "A column that names each row's room. Repeat it for deeper rooms.", ()
    )
    event_column: str | None = _option("NAME", "The column that names each row's event type.")
    value_column: tuple[str, ...] = _option("NAME", "Read only this column. May be repeated.", ())
    no_split: bool = _option("", "Let no other column name series, whatever it holds.", False)
    sheet: str | None = _option("NAME", "The sheet of a workbook, if several hold readings.")
    decimal: Literal[".", ","] | None = _option("MARK", "The decimal mark: . or ,")
    delimiter: str | None = _option("TEXT", "What separates the cells of a line.")
    skip: int = _option("N", "Lines to pass over at the top.", 0)
    encoding: str | None = _option("NAME", "Such as cp1250, if not UTF-8, UTF-16 or Windows-1252.")
    format: Literal["csv", "jsonl", "parquet", "workbook"] | None = _option(
        "KIND", "csv, jsonl, parquet or workbook, if the name does not say."
    )

    def __post_init__(self) -> None:
        if self.skip < 0:
            raise ValueError("--skip cannot be negative")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"--encoding {self.encoding} is unknown") from None
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(
                f"--timezone {self.timezone} is unknown: use a name such as Europe/Berlin"
            ) from None


@dataclass(frozen=True)
class PrometheusOptions:
    prometheus: str | None = _option("URL", "Read a range from this server.")
    query: str | None = _option("PROMQL", "What to read, such as '{job=\"node\"}'.")
    start: str = _option("TIME", "ISO 8601, epoch seconds, or a span before now like 12h.", "7d")
    end: str = _option("TIME", "Spelled as --start is.", "0s")
    step: str | None = _option(
        "SPAN", "Evaluate the query this often, such as 1m. Without it, raw samples are read."
    )
    bearer_token_file: str | None = _option("FILE", "Holds the token that the server asks for.")
    tenant: str | None = _option("ID", "Sent as X-Scope-OrgID, for Mimir or Cortex.")
    header: tuple[str, ...] = _option("TEXT", "Any other, as 'Name: value'. May be repeated.", ())

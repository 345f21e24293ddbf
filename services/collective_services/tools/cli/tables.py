"""Output for people. Names and values come from publishers, so they are only ever text."""

from collections.abc import Mapping, Sequence
from typing import Any

_CONTROL_CHARACTERS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if code != 10}
_HEADINGS = {"ts": "time", "first_ts": "since", "focus_score": "score", "headline": "what"}


def print_text(text: str) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_plain(text), soft_wrap=not console.is_terminal)  # A pipe wants whole lines.


def print_table(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], total: int, if_none: str
) -> None:
    """`rows` are the first of `total`."""
    from rich.console import Console
    from rich.table import Table

    if not rows:
        print_text(if_none)
        return
    table = Table(box=None, pad_edge=False)
    for column in columns:
        heading = _HEADINGS.get(column, column).removesuffix("_id").replace("_", " ")
        # An id is there to be copied, so it stays on one line.
        table.add_column(heading.capitalize(), overflow="fold", no_wrap=column.endswith("_id"))
    for row in rows:
        table.add_row(*(_plain(row[column]).replace("\n", " ") for column in columns))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 1000  # A pipe wants one line for each row.
    console.print(table)
    if total > len(rows):
        console.print(f"and {total - len(rows):,} more: raise --limit to see them")


def _plain(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else "-" if value is None else str(value)
    return text.translate(_CONTROL_CHARACTERS)

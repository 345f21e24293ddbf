"""Warnings about series, which lie in many shards."""

from collections.abc import Iterable
from operator import itemgetter
from typing import TypedDict


class CountedWarning(TypedDict):
    """One shard's part of a warning that `status` gives once for all shards."""

    topic: str
    count: int  # of the series that it concerns
    rank: float  # The highest of a topic gives the text.
    text: str  # about one series
    others: str  # follows the text if there are more, with `{}` for their number


def summed(parts: Iterable[CountedWarning]) -> list[str]:
    """One line for each topic."""
    topics: dict[str, list[CountedWarning]] = {}
    for part in parts:
        topics.setdefault(part["topic"], []).append(part)
    lines = []
    for alike in topics.values():
        first, more = max(alike, key=itemgetter("rank")), sum(map(itemgetter("count"), alike)) - 1
        lines.append(first["text"] + (first["others"].format(f"{more:,}") if more else ""))
    return lines

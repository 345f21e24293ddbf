"""Answers to questions about which series a partition holds. It keeps their labels."""

from collections.abc import Iterator
from itertools import islice
from typing import TypedDict

import numpy as np

from collective_ai.runtime.folding import has_words
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.labels import written_labels
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.matchers import all_match, parse_matchers
from collective_ai.runtime.settings.rooms import matching_rules
from collective_ai.runtime.state.table import SeriesTable


class Scope(TypedDict):
    room: str  # a subtree or, with an event type, one room; empty for all
    event_type: str | None
    match: str | None


class FoundSeries(TypedDict):
    room: str
    event_type: str
    label_text: str


class SeriesSnapshot:
    """A copy of the names and labels under a room, which can be searched while the table moves."""

    def __init__(self, table: SeriesTable, room: str) -> None:
        rows = table.names.under(room).nonzero()[0].astype(np.int32)
        self._names: Names = table.names.picked(rows)[0] if len(rows) else Names.of([])
        self._codes = table.columns["labels"]["code"][table.find(self._names)]
        self._texts = dict(table.labels.by_code)

    def within(self, scope: Scope, settings: Settings) -> Iterator[FoundSeries]:
        matchers = parse_matchers(scope["match"] or "")
        for room, event_type, text in self._series():
            if scope["event_type"] and (room, event_type) != (scope["room"], scope["event_type"]):
                continue
            if not matchers or all_match(matchers, settings.labels_for(room, event_type, text)):
                yield {"room": room, "event_type": event_type, "label_text": text}

    def count(self, scope: Scope, settings: Settings, limit: int) -> tuple[int, list[FoundSeries]]:
        """How many series are in the scope, and the first of them."""
        found = self.within(scope, settings)
        first = list(islice(found, limit))
        is_narrowed = scope["match"] or scope["event_type"]
        return len(first) + sum(1 for _ in found) if is_narrowed else len(self._names), first

    def labels_with(self, words: str, limit: int) -> list[tuple[str, str]]:
        """The first labels that have every word, of those that no room's name shows."""
        texts = (self._texts.get(code, "") for code in np.unique(self._codes).tolist())
        labels = {label for text in texts for label in written_labels(text)}
        return sorted(label for label in labels if has_words("=".join(label), words))[:limit]

    def unmatched(self, keys: list[str]) -> list[str]:
        """Of these keys of room rules, those that no series matches."""
        unmatched = set(keys)
        for series in self._series():
            unmatched.difference_update(matching_rules(keys, *series))
            if not unmatched:
                break
        return [key for key in keys if key in unmatched]

    def _series(self) -> Iterator[tuple[str, str, str]]:
        for name, code in zip(self._names, self._codes.tolist(), strict=True):
            yield *split_name(name), self._texts.get(code, "")

"""The nature that a new series is likely to have: by its name, or because its like have it.

A hint is only where a guess starts. Each module of evidence says what overrules it.
"""

from typing import cast

import orjson

from collective_ai.runtime.arrays import Records, State
from collective_ai.runtime.forecasting.status import Nature
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import LendNatures
from collective_ai.runtime.state.name_hints import NameHints
from collective_ai.runtime.state.table import SeriesTable
from collective_services.predictor.angles import is_named_like_angle

STATE_KEY = "lent_natures"
#: A loan may come after a series' first readings. An older series keeps the hint that it has.
NEW_READINGS_MAX = 200


class NatureHints:
    """The table's `name_hint` column holds a `Nature`. `GAUGE` stands for no hint."""

    def __init__(self) -> None:
        self._lent: dict[str, dict[str, str]] = {}  # by source, then by event type

    def load(self, table: SeriesTable, state: State | None) -> None:
        if stored := (state or {}).get(STATE_KEY):
            self._lent = orjson.loads(cast(bytes, stored))
        self._table, self._hints = table, NameHints(table, self._hint_of)

    def refreshed(self) -> Records:
        return self._hints.refreshed()

    def lend(self, command: LendNatures) -> None:
        if self._lent.get(command["source"], {}) != command["natures"]:
            self._lent[command["source"]] = dict(command["natures"])
            columns = self._table.columns
            columns["name_hint"]["is_set"][columns["life"]["rows_seen"] <= NEW_READINGS_MAX] = False
            self.load(self._table, None)
            self.refreshed()

    def save(self) -> State:
        return {STATE_KEY: orjson.dumps(self._lent)} if self._lent else {}

    def _hint_of(self, name: str) -> int:
        for source in ("siblings", "peers") if self._lent else ():
            if nature := self._lent.get(source, {}).get(split_name(name)[1]):
                return Nature[nature.upper()]
        return Nature.ANGLE if is_named_like_angle(name) else Nature.GAUGE

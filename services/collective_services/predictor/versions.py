"""Which learned model each series uses: adoption, rollback, and the word on each decision."""

from typing import Literal

import numpy as np

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.contest import helps
from collective_ai.runtime.forecasting.learned import learned_model
from collective_ai.runtime.protocol.commands import ModelDecision, ProposeModel, RollBack
from collective_ai.runtime.state.table import SeriesTable, SparseColumn

#: Version 0 is the online model alone.
VERSIONS = np.dtype([("offered", "i8"), ("active", "i8"), ("previous", "i8")])


class Versions:
    """The `versions`, `model` and `previous_model` columns of a table."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table

    def consider(self, row: int, offer: ProposeModel, has_modes: bool) -> ModelDecision | None:
        versions = self._table.columns["versions"][row]
        if offer["version"] <= versions["offered"]:
            return None
        versions["offered"] = offer["version"]
        if has_modes:
            return self._decision(row, offer, "rejected", "the series has a baseline per mode")
        if not _is_better(offer):
            return self._decision(row, offer, "rejected", "its backtest is no better")
        try:
            model = learned_model(**offer["model"])
        except (TypeError, ValueError) as error:
            return self._decision(row, offer, "rejected", f"it is malformed: {error}")
        active = self._table.sparse["model"]
        _move(row, active, self._table.sparse["previous_model"])
        if offer["model"]:  # An empty one stands for the online model alone.
            slot = active.put(row)
            active.records[slot] = model[0]
        versions["previous"], versions["active"] = versions["active"], offer["version"]
        return self._decision(row, offer, "adopted", "its backtest is better")

    def roll_back(self, row: int, command: RollBack) -> ModelDecision | None:
        versions = self._table.columns["versions"][row]
        if not versions["active"] or command["version"] != versions["active"]:
            return None
        active = self._table.sparse["model"]
        model = active.records[active.slots[row]]
        had_helped = active.slots[row] and helps(model)
        if had_helped:  # The band must not wait for the larger errors to widen it.
            self._table.columns["forecaster"]["band"]["noise"][row] = model["rival_loss"]
        _move(row, self._table.sparse["previous_model"], active)
        versions["active"], versions["previous"] = versions["previous"], 0
        decision = self._decision(row, command, "rolled_back", "an operator withdrew it")
        decision["details"] = {"had_helped": bool(had_helped)}  # If so, the errors will now grow.
        return decision

    def forget(self, rows: Ints) -> None:
        """Drop the models of series whose unit has changed, from level to rate or back."""
        versions = self._table.columns["versions"]
        for row in rows[versions["active"][rows] > 0].tolist():
            self._table.sparse["model"].remove(row)
            self._table.sparse["previous_model"].remove(row)
            versions["active"][row] = versions["previous"][row] = 0

    def _decision(
        self,
        row: int,
        command: ProposeModel | RollBack,
        decision: Literal["adopted", "rejected", "rolled_back"],
        reason: str,
    ) -> ModelDecision:
        offer = command if command["command"] == "propose_model" else None
        return {
            "notice": "model",
            "decision": decision,
            "reason": reason,
            "version": command["version"],
            "active_version": int(self._table.columns["versions"]["active"][row]),
            "family": offer["family"] if offer else None,
            "error": offer["error"] if offer else None,
            "incumbent_error": offer["incumbent_error"] if offer else None,
            "details": offer.get("details", {}) if offer else {},
        }


def _is_better(offer: ProposeModel) -> bool:
    """An error that was not finite has become null on its way here."""
    error, incumbent_error = offer["error"], offer["incumbent_error"]
    return None not in (error, incumbent_error) and error < incumbent_error


def _move(row: int, source: SparseColumn, target: SparseColumn) -> None:
    if source.slots[row]:
        slot = target.put(row)
        target.records[slot] = source.records[source.slots[row]]
        source.remove(row)
    else:
        target.remove(row)

"""Which learned model each series uses: adoption, rollback, and a notice of each decision."""

from typing import Literal

import numpy as np

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.learned import learned_model
from collective_ai.runtime.forecasting.model_selection import helps
from collective_ai.runtime.protocol.commands import ModelDecision, ProposeModel, RollBack
from collective_ai.runtime.state.table import SeriesTable, SparseColumn

#: Version 0 is the online model alone.
VERSIONS = np.dtype([("offered", "i8"), ("active", "i8"), ("previous", "i8")])


class ActiveModels:
    """The `versions`, `model` and `previous_model` columns of a table."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table

    def adopt_if_better(
        self, row: int, proposal: ProposeModel, has_modes: bool
    ) -> ModelDecision | None:
        versions = self._table.columns["versions"][row]
        if proposal["version"] <= versions["offered"]:
            return None
        versions["offered"] = proposal["version"]
        if has_modes:
            return self._decision(row, proposal, "rejected", "the series has a baseline per mode")
        if not _is_better(proposal):
            return self._decision(row, proposal, "rejected", "its backtest is no better")
        try:
            model = learned_model(**proposal["model"])
        except (TypeError, ValueError) as error:
            return self._decision(row, proposal, "rejected", f"it is malformed: {error}")
        active = self._table.sparse["model"]
        _move(row, active, self._table.sparse["previous_model"])
        if proposal["model"]:  # An empty one stands for the online model alone.
            slot = active.put(row)
            active.records[slot] = model[0]
        versions["previous"], versions["active"] = versions["active"], proposal["version"]
        return self._decision(row, proposal, "adopted", "its backtest is better")

    def roll_back(self, row: int, command: RollBack) -> ModelDecision | None:
        versions = self._table.columns["versions"][row]
        if not versions["active"] or command["version"] != versions["active"]:
            return None
        active = self._table.sparse["model"]
        model = active.records[active.slots[row]]
        had_helped = active.slots[row] and helps(model)
        if had_helped:  # The band must not wait for the larger errors to widen it.
            self._table.columns["forecaster"]["band"]["noise"][row] = model["online_loss"]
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
        proposal = command if command["command"] == "propose_model" else None
        return {
            "notice": "model",
            "decision": decision,
            "reason": reason,
            "version": command["version"],
            "active_version": int(self._table.columns["versions"]["active"][row]),
            "family": proposal["family"] if proposal else None,
            "error": proposal["error"] if proposal else None,
            "incumbent_error": proposal["incumbent_error"] if proposal else None,
            "details": proposal.get("details", {}) if proposal else {},
        }


def _is_better(proposal: ProposeModel) -> bool:
    """An error that was not finite has become null on its way here."""
    error, incumbent_error = proposal["error"], proposal["incumbent_error"]
    return error is not None and incumbent_error is not None and error < incumbent_error


def _move(row: int, source: SparseColumn, target: SparseColumn) -> None:
    if source.slots[row]:
        slot = target.put(row)
        target.records[slot] = source.records[source.slots[row]]
        source.remove(row)
    else:
        target.remove(row)

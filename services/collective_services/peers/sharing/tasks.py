"""The rpc requests that the agent sends to the learner's partitions, and their replies."""

from typing import Any

from collective_services.peers.handoff.owners import RoomOwner
from collective_services.peers.protocol.records import BacktestResult, FrozenModel, ModelScope
from collective_services.peers.state.survey import Survey


class AdmittedModel(FrozenModel):
    """A model to lend to any series in its scope that has none of its own yet."""

    digest: str
    peer: str
    room: str
    scope: ModelScope
    model: str


class PartitionTask(FrozenModel):
    lend: tuple[AdmittedModel, ...] = ()
    recall: tuple[str, ...] = ()  # digests of offers that no series may go on using
    shapes: tuple[str, ...] = ()  # series whose shapes are to be offered
    chosen: tuple[str, ...] = ()  # series that an operator wants offered
    room_owners: tuple[RoomOwner, ...] = ()


class OfferedShape(FrozenModel):
    model: str
    derived_from: str | None = None  # an offer's digest


class PartitionReport(FrozenModel):
    """A partition's reply to a task."""

    survey: Survey
    shapes: dict[str, OfferedShape]
    commands: list[tuple[str, Any]]  # by series, in order


class BacktestTask(FrozenModel):
    """A backtest to run on series in `scope`: all of them, or those shared with one peer."""

    job: str
    lease: int
    scope: ModelScope
    model: str
    shared_with: str | None


def combined(results: list[BacktestResult]) -> BacktestResult:
    """A model that helps any series passes; otherwise one failure outweighs too little data."""
    order = {"PASS": 0, "FAIL": 1, "UNKNOWN": 2}
    return min(results, key=lambda each: (order[each.verdict], -each.figures.get("readings", 0)))

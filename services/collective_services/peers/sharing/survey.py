"""What the agent and the learner's partitions say to each other."""

from collections import Counter
from typing import Any

from pydantic import Field

from collective_ai.runtime.names import in_subtree
from collective_services.peers.protocol.records import Finding, Plain, Scope


class Loan(Plain):
    """An admitted model, for any series in its scope that has none of its own yet."""

    digest: str
    peer: str
    room: str
    scope: Scope
    model: str


class Move(Plain):
    """A subtree that was handed to a peer, or with no peer, to this deployment."""

    room: str
    to: str | None


def judged_by(room: str, moves: tuple[Move, ...]) -> str | None:
    """The peer that judges a room in this one's place. Of moves that overlap, the last rules."""
    return next((move.to for move in reversed(moves) if in_subtree(room, move.room)), None)


class Errand(Plain):
    lend: tuple[Loan, ...] = ()
    recall: tuple[str, ...] = ()  # digests of offers that no series may go on using
    shapes: tuple[str, ...] = ()  # series whose shapes are to be offered
    chosen: tuple[str, ...] = ()  # series that an operator wants offered
    moves: tuple[Move, ...] = ()


class Exemplar(Plain):
    """A series whose model is worth offering."""

    series: str
    model_version: int
    is_young: bool


class Shape(Plain):
    model: str
    derived_from: str | None = None  # an offer's digest


class Stock(Plain):
    """The local series that have one scope, and are shared with the same peers."""

    scope: Scope
    audience: tuple[str, ...]
    series: int
    young: int
    exemplars: tuple[Exemplar, ...] = ()


class Borrowers(Plain):
    count: int
    examples: tuple[str, ...]


class Survey(Plain):
    stocks: tuple[Stock, ...] = ()
    borrowers: dict[str, Borrowers] = Field(default={})  # by the offer's digest
    rooms: dict[str, int] = Field(default={})  # how many series each shared room has


class Report(Plain):
    """A partition's answer to an errand."""

    survey: Survey
    shapes: dict[str, Shape]
    commands: list[tuple[str, Any]]  # by series, in order


class Trial(Plain):
    """A backtest to run on series in `scope`: all of them, or those shared with one peer."""

    job: str
    lease: int
    scope: Scope
    model: str
    shared_with: str | None


EXEMPLARS_PER_STOCK = 3
BORROWERS_NAMED_MAX = 20
STOCKS_MAX = 1024


def merged(surveys: list[Survey], chosen: set[str]) -> Survey:
    """One survey from those of all partitions."""
    groups: dict[tuple[str, tuple[str, ...]], list[Stock]] = {}
    borrowers: dict[str, Borrowers] = {}
    rooms: Counter[str] = Counter()
    for survey in surveys:
        rooms.update(survey.rooms)
        for stock in survey.stocks:
            groups.setdefault((stock.scope.model_dump_json(), stock.audience), []).append(stock)
        for digest, more in survey.borrowers.items():
            known = borrowers.get(digest, Borrowers(count=0, examples=()))
            examples = (known.examples + more.examples)[:BORROWERS_NAMED_MAX]
            borrowers[digest] = Borrowers(count=known.count + more.count, examples=examples)
    stocks = tuple(_joined(groups[key], chosen) for key in sorted(groups)[:STOCKS_MAX])
    return Survey(stocks=stocks, borrowers=borrowers, rooms=rooms)


def combined(findings: list[Finding]) -> Finding:
    """A model that helps any series passes; otherwise one failure outweighs too little data."""
    order = {"PASS": 0, "FAIL": 1, "UNKNOWN": 2}
    return min(findings, key=lambda each: (order[each.verdict], -each.figures.get("readings", 0)))


def _joined(stocks: list[Stock], chosen: set[str]) -> Stock:
    exemplars = [each for stock in stocks for each in stock.exemplars]
    exemplars.sort(key=lambda each: (each.series not in chosen, each.is_young, each.series))
    count = max(EXEMPLARS_PER_STOCK, sum(each.series in chosen for each in exemplars))
    return Stock(
        scope=stocks[0].scope,
        audience=stocks[0].audience,
        series=sum(stock.series for stock in stocks),
        young=sum(stock.young for stock in stocks),
        exemplars=tuple(exemplars[:count]),
    )

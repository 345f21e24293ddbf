"""A survey summarizes the local series for the agent, which never sees them one by one."""

from collections import Counter

from pydantic import Field

from collective_services.peers.protocol.records import FrozenModel, ModelScope


class OfferCandidate(FrozenModel):
    """A series whose model is worth offering."""

    series: str
    model_version: int
    is_young: bool


class SeriesGroup(FrozenModel):
    """The local series that have one scope, and are shared with the same peers."""

    scope: ModelScope
    audience: tuple[str, ...]
    series: int
    young: int  # how many of them are new enough to borrow a model
    exemplars: tuple[OfferCandidate, ...] = ()


class Borrowers(FrozenModel):
    count: int
    examples: tuple[str, ...]


class Survey(FrozenModel):
    stocks: tuple[SeriesGroup, ...] = ()
    borrowers: dict[str, Borrowers] = Field(default={})  # by the offer's digest
    rooms: dict[str, int] = Field(default={})  # how many series each shared room has


CANDIDATES_PER_GROUP = 3
BORROWERS_NAMED_MAX = 20
GROUPS_MAX = 1024


def merged(surveys: list[Survey], chosen: set[str]) -> Survey:
    """One survey from those of all partitions."""
    groups: dict[tuple[str, tuple[str, ...]], list[SeriesGroup]] = {}
    borrowers: dict[str, Borrowers] = {}
    rooms: Counter[str] = Counter()
    for survey in surveys:
        rooms.update(survey.rooms)
        for group in survey.stocks:
            groups.setdefault((group.scope.model_dump_json(), group.audience), []).append(group)
        for digest, more in survey.borrowers.items():
            known = borrowers.get(digest, Borrowers(count=0, examples=()))
            examples = (known.examples + more.examples)[:BORROWERS_NAMED_MAX]
            borrowers[digest] = Borrowers(count=known.count + more.count, examples=examples)
    stocks = tuple(_joined(groups[key], chosen) for key in sorted(groups)[:GROUPS_MAX])
    return Survey(stocks=stocks, borrowers=borrowers, rooms=rooms)


def _joined(stocks: list[SeriesGroup], chosen: set[str]) -> SeriesGroup:
    exemplars = [each for group in stocks for each in group.exemplars]
    exemplars.sort(key=lambda each: (each.series not in chosen, each.is_young, each.series))
    count = max(CANDIDATES_PER_GROUP, sum(each.series in chosen for each in exemplars))
    return SeriesGroup(
        scope=stocks[0].scope,
        audience=stocks[0].audience,
        series=sum(group.series for group in stocks),
        young=sum(group.young for group in stocks),
        exemplars=tuple(exemplars[:count]),
    )

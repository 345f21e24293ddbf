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
    candidates: tuple[OfferCandidate, ...] = ()
    natures: dict[str, int] = Field(default={})  # see `learner.natures`


class Borrowers(FrozenModel):
    count: int
    examples: tuple[str, ...]


class Survey(FrozenModel):
    groups: tuple[SeriesGroup, ...] = ()
    borrowers: dict[str, Borrowers] = Field(default={})  # by the offer's digest
    rooms: dict[str, int] = Field(default={})  # how many series each shared room has


CANDIDATES_PER_GROUP = 3
BORROWERS_NAMED_MAX = 20
GROUPS_MAX = 1024


def merged(surveys: list[Survey], chosen: set[str]) -> Survey:
    """One survey from those of all partitions."""
    by_key: dict[tuple[str, tuple[str, ...]], list[SeriesGroup]] = {}
    borrowers: dict[str, Borrowers] = {}
    rooms: Counter[str] = Counter()
    for survey in surveys:
        rooms.update(survey.rooms)
        for group in survey.groups:
            by_key.setdefault((group.scope.model_dump_json(), group.audience), []).append(group)
        for digest, more in survey.borrowers.items():
            known = borrowers.get(digest, Borrowers(count=0, examples=()))
            examples = (known.examples + more.examples)[:BORROWERS_NAMED_MAX]
            borrowers[digest] = Borrowers(count=known.count + more.count, examples=examples)
    groups = tuple(_joined(by_key[key], chosen) for key in sorted(by_key)[:GROUPS_MAX])
    return Survey(groups=groups, borrowers=borrowers, rooms=rooms)


def _joined(groups: list[SeriesGroup], chosen: set[str]) -> SeriesGroup:
    candidates = [each for group in groups for each in group.candidates]
    candidates.sort(key=lambda each: (each.series not in chosen, each.is_young, each.series))
    count = max(CANDIDATES_PER_GROUP, sum(each.series in chosen for each in candidates))
    return SeriesGroup(
        scope=groups[0].scope,
        audience=groups[0].audience,
        series=sum(group.series for group in groups),
        young=sum(group.young for group in groups),
        candidates=tuple(candidates[:count]),
        natures=sum((Counter(group.natures) for group in groups), Counter()),
    )

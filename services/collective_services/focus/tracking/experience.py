"""What focus has learned of a room, which goes with it to a peer.

That is its series' precedents, the verdicts on them, and predictors' tallies there. The sender
keeps its own. Each item replaces the receiver's, so a repeat or a return counts nothing twice.
"""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, Field, TypeAdapter

from collective_ai.runtime.names import in_subtree, split_name
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.paging.pager import Pager
from collective_services.focus.paging.precedents import DEPARTURES_PER_SERIES, Precedent
from collective_services.focus.paging.verdicts import Judgement
from collective_services.focus.predictors.records import TrackRecords
from collective_services.focus.predictors.tally import Tally


class SeriesPrecedents(BaseModel):
    kind: Literal["precedents"] = "precedents"
    series: str
    precedents: list[Precedent] = Field(max_length=DEPARTURES_PER_SERIES)

    def is_valid_in(self, room: str) -> bool:
        return _is_in(self.series, room) and all(each.readings >= 0 for each in self.precedents)


class StandingVerdict(BaseModel):
    kind: Literal["verdict"] = "verdict"
    judgement: Judgement

    def is_valid_in(self, room: str) -> bool:
        departures = self.judgement.departures.items()
        return all(_is_in(name, room) and each.readings >= 0 for name, each in departures)


class RoomTally(BaseModel):
    kind: Literal["tally"] = "tally"
    predictor: str
    room: str
    tally: Tally

    def is_valid_in(self, room: str) -> bool:
        return in_subtree(self.room, room) and self.tally.is_consistent


Item: TypeAlias = SeriesPrecedents | StandingVerdict | RoomTally
_ITEMS = TypeAdapter(list[Annotated[Item, Field(discriminator="kind")]])


def parse_experience(items: list[Any], room: str) -> list[Item]:
    """Raises ValueError unless each is sound, and about nothing outside the room."""
    try:
        parsed = _ITEMS.validate_python(items)
    except ValueError as error:
        raise ValueError("a precedent, verdict or track record is invalid") from error
    if not all(each.is_valid_in(room) for each in parsed):
        raise ValueError(f"a precedent, verdict or track record is invalid in {room}")
    return parsed


class Experience:
    def __init__(self, pager: Pager, records: TrackRecords, rules: OperatorRules) -> None:
        self._pager, self._records, self._rules = pager, records, rules

    def export(self, room: str) -> list[Any]:
        """An item that also tells of other rooms stays, since they may not be shared."""
        items: list[Item] = [
            SeriesPrecedents(series=name, precedents=precedents)
            for name, precedents in self._pager.precedents.by_series.items()
            if _is_in(name, room)
        ]
        verdicts = (StandingVerdict(judgement=each) for each in self._pager.verdicts.latest())
        items += [each for each in verdicts if each.judgement.departures and each.is_valid_in(room)]
        items += [
            RoomTally(predictor=predictor, room=each, tally=tally)
            for predictor, record in self._records.by_predictor.items()
            for each, tally in record.within(room).items()
        ]
        exported: list[Any] = _ITEMS.dump_python(items, mode="json")
        return exported

    def adopt(self, items: list[Any], room: str, now: float) -> None:
        for item in parse_experience(items, room):
            if isinstance(item, SeriesPrecedents):
                self._pager.precedents.put(item.series, item.precedents)
            elif isinstance(item, RoomTally):
                self._records.put(item.predictor, item.room, item.tally, now)
            elif item.judgement.action_id not in self._rules.actions:  # or it may be undone here
                self._pager.verdicts.put(item.judgement)


def _is_in(name: str, room: str) -> bool:
    return in_subtree(split_name(name)[0], room)

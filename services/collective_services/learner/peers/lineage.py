"""Model versions follow their series in a handoff, so numbering and origins carry on."""

from typing import Any

from pydantic import BaseModel, TypeAdapter

from collective_ai.frames import Frame
from collective_ai.handover.parcels import unpacked_items
from collective_ai.name_table import Names
from collective_ai.names import in_subtree, split_name
from collective_services.learner.core import Learner

SERIES_PER_PAGE = 32  # a series' note holds up to three models


class _Note(BaseModel):
    offered: int
    active: int
    previous: int
    versions: list[dict[str, Any]]
    models: dict[str, str]


_ITEMS = TypeAdapter(list[tuple[str, _Note]])


def page_of(learner: Learner, room: str, after: str) -> list[tuple[str, Any]]:
    """The next few series of a room that have had a model, by name."""
    notes = learner.table.notes
    names = [name for name in notes if name > after and in_subtree(split_name(name)[0], room)]
    names = [name for name in names if "versions" in notes[name]]
    return [(name, notes[name]) for name in sorted(names)[:SERIES_PER_PAGE]]


def checked(parcel: str, room: str) -> list[tuple[str, Any]]:
    """Raises ValueError unless the parcel holds only versions of the room's series."""
    items = _ITEMS.validate_python(unpacked_items(parcel))
    if not all(in_subtree(split_name(name)[0], room) for name, _ in items):
        raise ValueError(f"a parcel holds series from outside {room}")
    return [(name, note.model_dump()) for name, note in items]


def take_in(learner: Learner, partition: int, command: Frame) -> None:
    """Act on a handoff's `take` step. A repeat finds nothing newer than what is here."""
    literal, table = command.literal(0), learner.table
    for _, holds, parcel in literal.get("parcels", ()) if literal["command"] == "handoff" else ():
        for name, note in checked(parcel, "") if holds == "learner" else ():
            is_mine = Names.of([name]).partitions(learner.settings.partitions)[0] == partition
            is_newer = note["offered"] > table.notes.get(name, {}).get("offered", 0)
            if is_mine and is_newer and table.row(name, float(command.arrival[0])) >= 0:
                table.notes[name] = note

"""Model versions follow their series in a handoff, so numbering and origins carry on."""

from itertools import compress
from typing import Any

from pydantic import BaseModel, TypeAdapter

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import in_subtree, split_name
from collective_services.learner.core import Learner
from collective_services.learner.export import note_handoff
from collective_services.peers.handoff.parcels import unpacked_items, unpacked_series
from collective_services.peers.handoff.steps import step_at

SERIES_PER_PAGE = 32  # a series' note holds up to three models


class _VersionsNote(BaseModel):
    offered: int
    active: int
    previous: int
    versions: list[dict[str, Any]]
    models: dict[str, str]


_ITEMS = TypeAdapter(list[tuple[str, _VersionsNote]])


def page_of(learner: Learner, room: str, after: str) -> list[tuple[str, Any]]:
    """The next few series of a room that have had a model, by name."""
    notes = learner.table.notes
    names = [name for name in _versioned(learner, room) if name > after]
    return [
        (name, notes[name] | {"versions": [_redacted(v, room) for v in notes[name]["versions"]]})
        for name in sorted(names)[:SERIES_PER_PAGE]
    ]


def _redacted(version: dict[str, Any], room: str) -> dict[str, Any]:
    """Hide a lender outside the room: it may not be shared with the receiver."""
    origin = version["origin"]
    if origin and not in_subtree(origin["room"], room):
        return version | {"origin": origin | {"room": "(another room)"}}
    return version


def parse_versions(parcel: str, room: str) -> list[tuple[str, Any]]:
    """Raises ValueError unless the parcel holds only versions of the room's series."""
    items = _ITEMS.validate_python(unpacked_items(parcel, "learner"))
    if not all(in_subtree(split_name(name)[0], room) for name, _ in items):
        raise ValueError(f"a parcel holds series from outside {room}")
    return [(name, note.model_dump()) for name, note in items]


def apply_step(learner: Learner, partition: int, command: Frame) -> None:
    """Import the series and versions that a `take` brings; forget the versions of a room that left.

    The learner lists series for the API, so it adds every series in the predictor's parcels.
    """
    if command.literal(0)["command"] != "handoff":
        return
    step = step_at(command, 0)
    if step.step == "forward":
        note_handoff(learner, step.room, has_come=False, time=float(command.arrival[0]))
        for name in _versioned(learner, step.room):
            learner.versions.forget(name)
    table, mark = learner.table, f"handoff versions {step.id}"
    for number, holds, parcel in step.parcels:
        if holds not in ("predictor", "learner") or number < table.marks.get(mark, 0):
            continue
        table.marks[mark] = number + 1
        note_handoff(learner, step.room, has_come=True, time=float(command.arrival[0]))
        if holds == "predictor":
            notes = dict.fromkeys(unpacked_series(parcel, holds).names)
        else:
            notes = dict(parse_versions(parcel, step.room))
        partitions = Names.of(list(notes)).partitions(learner.settings.partitions)
        for name in compress(notes, partitions == partition):
            if table.row(name, float(command.arrival[0])) >= 0 and notes[name]:
                table.notes[name] = notes[name]


def _versioned(learner: Learner, room: str) -> list[str]:
    return [
        name
        for name, note in learner.table.notes.items()
        if note.get("versions") and in_subtree(split_name(name)[0], room)
    ]
